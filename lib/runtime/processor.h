// All that differs between x86-64 and AArch64.
#ifndef KILN_RUNTIME_PROCESSOR_H_
#define KILN_RUNTIME_PROCESSOR_H_

#include <stdbool.h>
#include <stdint.h>

#include "runtime/program.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

// Rounding to nearest, with no traps.
static inline uint32_t float_mode_for(bool flush_denormals) {
  return flush_denormals ? 0x9fc0 : 0x1f80;
}
static inline uint32_t get_float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(uint32_t mode) { __builtin_ia32_ldmxcsr(mode); }
static inline void spin_pause(void) { __builtin_ia32_pause(); }

#define KILN_BASELINE_CPU "x86-64"

static inline void read_features(const kiln_cpuid_bits* need, uint32_t regs[4]) {
  regs[0] = regs[1] = regs[2] = regs[3] = 0;
  __get_cpuid_count(need->leaf, need->subleaf, &regs[0], &regs[1], &regs[2], &regs[3]);
}

// A program that needs any state also asks for OSXSAVE, so this instruction exists.
static inline bool system_saves(uint32_t xcr0) {
  if (xcr0 == 0) return true;
  uint32_t low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return (low & xcr0) == xcr0;
}

// Linux lets a process touch AMX's matrices only once it has asked. That holds for all its threads.
static inline bool system_permits(uint32_t xcr0) {
  enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
  return (xcr0 >> TILE_DATA) % 2 == 0 ||
         syscall(SYS_arch_prctl, (long)REQUEST_PERMISSION, (long)TILE_DATA) == 0;
}

#elif defined(__aarch64__)

#include <sys/auxv.h>

static inline uint32_t float_mode_for(bool flush_denormals) {
  return flush_denormals ? 1u << 24 : 0;
}
static inline uint32_t get_float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return (uint32_t)mode;
}
static inline void set_float_mode(uint32_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode));
}
static inline void spin_pause(void) { __asm__ volatile("isb"); }

#define KILN_BASELINE_CPU "generic"

static inline void read_features(const kiln_cpuid_bits* need, uint32_t regs[4]) {
  const uint64_t bits = getauxval(need->leaf);
  regs[0] = (uint32_t)bits;
  regs[1] = (uint32_t)(bits >> 32);
}

static inline bool system_saves(uint32_t xcr0) { return xcr0 == 0; }
static inline bool system_permits(uint32_t xcr0) { return xcr0 == 0; }

#else
#error "Kiln's runtime needs x86-64 or AArch64"
#endif

#endif  // KILN_RUNTIME_PROCESSOR_H_
