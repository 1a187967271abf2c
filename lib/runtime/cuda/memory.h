// A context's memory on its device: the arena, the table of addresses, and kiln_run's copies.
#ifndef KILN_RUNTIME_CUDA_MEMORY_H_
#define KILN_RUNTIME_CUDA_MEMORY_H_

#include "runtime/cuda/state.h"

#pragma GCC visibility push(hidden)

// Requires: the weights are on the device. What a failure leaves, the second frees too.
int kiln_create_memory(kiln_gpu* gpu);
void kiln_destroy_memory(kiln_gpu* gpu);

// Whether an array of the caller's passes through `staging`.
bool kiln_is_staged(const kiln_buffer_info* buffer);

// If there is too little memory, the error says how much `what` needs.
int kiln_allocate_on_device(kiln_gpu* gpu, size_t bytes, const char* what, CUdeviceptr* out);
// It waits for the copy.
int kiln_upload(kiln_gpu* gpu, CUdeviceptr to, const void* from, size_t bytes);
// For a malloc that failed.
int kiln_host_is_full(char* error);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_CUDA_MEMORY_H_
