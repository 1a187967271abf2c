// What a context keeps for its GPU. Functions that take it expect its CUcontext to be current,
// but for those of the kiln_device_runtime.
#ifndef KILN_RUNTIME_CUDA_STATE_H_
#define KILN_RUNTIME_CUDA_STATE_H_

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/cuda/driver.h"
#include "runtime/device.h"

typedef struct kiln_span {
  CUdeviceptr start, end;
} kiln_span;

struct kiln_gpu {
  const kiln_program* program;
  const struct kiln_device_program* code;
  char* error;

  CUdevice device;
  int ordinal, architecture, most_shared_bytes;
  CUcontext context;
  CUstream stream;
  CUevent enqueued;  // Follows the last call that was not waited for.

  // Other contexts may share these.
  CUmodule *modules, plain_module, conditional_module;
  CUdeviceptr weights;

  CUfunction bind;
  CUgraph nodes;      // It owns the conditions that the next one uses.
  CUgraphExec graph;  // Null if the program has nothing to do.

  // One allocation, which starts with the arena.
  CUdeviceptr memory, table, caller_addresses, outcome;
  CUdeviceptr* bound;   // The caller's buffers, as `table` has them.
  CUdeviceptr* copies;  // Where kiln_run puts them.
  // The small ones of those that go to the device, and those that come back with the outcome.
  kiln_span sent, fetched;
  char* staging;  // Pinned. It mirrors both spans, and ends in a byte that is 1.

  struct {
    atomic_uint requests;
    pthread_t thread;
    CUstream stream;
    pthread_mutex_t mutex;  // For the rest.
    bool has_thread, is_quitting, is_running, has_set_flag;
    unsigned stale_requests;  // Those that came before the running calls.
  } cancel;
};

static inline uint32_t kiln_buffer_count(const kiln_gpu* gpu) {
  return gpu->program->argument_count + gpu->program->result_count;
}

// Where `staging` has the byte at that address.
static inline char* kiln_staged(const kiln_gpu* gpu, CUdeviceptr address) {
  return gpu->staging + (address - gpu->sent.start);
}

#endif  // KILN_RUNTIME_CUDA_STATE_H_
