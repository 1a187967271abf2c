// The weights and the modules on a device, which all contexts that need them share.
#ifndef KILN_RUNTIME_CUDA_SHARED_H_
#define KILN_RUNTIME_CUDA_SHARED_H_

#include "runtime/cuda/state.h"

#pragma GCC visibility push(hidden)

// `weights` are the program's, in the host's memory.
int kiln_acquire_weights(kiln_gpu* gpu, const void* weights);
int kiln_acquire_module(kiln_gpu* gpu, const kiln_device_image* image, CUmodule* out);
// Both accept null.
void kiln_release_weights(const kiln_gpu* gpu);
void kiln_release_module(const kiln_gpu* gpu, CUmodule module);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_CUDA_SHARED_H_
