// The calls of a kiln_device_runtime that run a program. They allocate nothing.
#ifndef KILN_RUNTIME_CUDA_RUN_H_
#define KILN_RUNTIME_CUDA_RUN_H_

#include "runtime/cuda/state.h"

#pragma GCC visibility push(hidden)

int kiln_cuda_run(kiln_gpu* gpu, void* const* buffers);
int kiln_cuda_enqueue(kiln_gpu* gpu, void* const* buffers, void* stream);
int kiln_cuda_wait(kiln_gpu* gpu);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_CUDA_RUN_H_
