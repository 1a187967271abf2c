// The part of a program that a GPU runs. Like all of program.h, this layout only grows at its ends.
#ifndef KILN_RUNTIME_DEVICE_H_
#define KILN_RUNTIME_DEVICE_H_

#include "runtime/program.h"

// What a context keeps for its device.
typedef struct kiln_gpu kiln_gpu;

// The way from a context to libkiln_cuda.a. A shared library brings its own, which may be older
// than the context's runtime, so neither side sees the other's state. `buffers` has the arguments
// and then the results, and keeps the alias contract.
typedef struct kiln_device_runtime {
  // `error` has KILN_ERROR_BYTES, and gets the cause of each failure from now on.
  int (*create)(const kiln_program* program, const void* weights, size_t device, char* error,
                kiln_gpu** out);
  void (*destroy)(kiln_gpu* gpu);
  int (*run)(kiln_gpu* gpu, void* const* buffers);
  void (*cancel)(kiln_gpu* gpu);
  // For kiln/gpu.h.
  int (*enqueue)(kiln_gpu* gpu, void* const* buffers, void* stream);
  int (*wait)(kiln_gpu* gpu);
} kiln_device_runtime;

// Architectures are numbered as 90 for sm_90.
typedef struct kiln_cubin {
  int64_t architecture;
  const void* bytes;
} kiln_cubin;

typedef struct kiln_device_image {
  const char* ptx;
  const kiln_cubin* cubins;  // The oldest architecture first.
  int64_t cubin_count;
} kiln_device_image;

// void symbol(void* const* buffers, int64_t argument), in a grid of one dimension.
typedef struct kiln_launch {
  const char* symbol;
  uint32_t image, blocks, threads, shared_bytes;
  int64_t argument;
} kiln_launch;

// The tables mean what they do in kiln_program, but their addresses are in the device's memory.
// Thunks are launches, copies, checks and control flow. None copies an argument to the result that
// aliases it: the runtime does that first, unless they are in one place.
struct kiln_device_program {
  const kiln_device_runtime* runtime;
  const kiln_device_image* images;
  uint32_t image_count;
  uint32_t architecture;  // The oldest that can run the PTX.

  const kiln_thunk* thunks;
  kiln_block entry;
  const kiln_address* addresses;
  uint32_t caller_address_count, address_count;
  int64_t arena_bytes, weights_bytes;
};

// Null if the program is the CPU's.
static inline const struct kiln_device_program* kiln_device_part(const kiln_program* program) {
  return program->version >= 5 ? program->device : NULL;  // NOLINT(modernize-use-nullptr)
}

#endif  // KILN_RUNTIME_DEVICE_H_
