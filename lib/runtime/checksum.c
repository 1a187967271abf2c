#include "runtime/checksum.h"

#include <string.h>

enum { LANES = sizeof(kiln_checksum) / sizeof(uint64_t) };

// One to one in each argument, because the factor is odd. It is 2^64 over the golden ratio.
static uint64_t mix(uint64_t state, uint64_t word) {
  const uint64_t factor = 0x9e3779b97f4a7c15;
  uint64_t bits = (state + word + 1) * factor;
  bits = (bits ^ bits >> 32) * factor;
  return bits ^ bits >> 29;
}

static inline void add_line(kiln_checksum* sum, const char* line) {
#pragma GCC unroll 8
  for (size_t i = 0; i < LANES; ++i) {
    uint64_t word;
    memcpy(&word, line + i * sizeof word, sizeof word);
    sum->lanes[i] = mix(sum->lanes[i], word);
  }
}

void kiln_checksum_add(kiln_checksum* sum, const void* bytes, size_t size) {
  kiln_checksum own = *sum;  // A copy can stay in registers.
  const char* next = bytes;
  for (; size >= sizeof own; size -= sizeof own, next += sizeof own) add_line(&own, next);
  if (size > 0) {
    char last[sizeof own] = {0};
    add_line(&own, memcpy(last, next, size));
  }
  *sum = own;
}

uint64_t kiln_checksum_value(const kiln_checksum* sum) {
  uint64_t value = 0;
  for (size_t i = 0; i < LANES; ++i) value = mix(value, sum->lanes[i]);
  return value;
}
