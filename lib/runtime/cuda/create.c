// Creates and destroys what a context keeps for its GPU, and defines the table that programs name.
#include <stdlib.h>

#include "runtime/cuda/cancel.h"
#include "runtime/cuda/graph.h"
#include "runtime/cuda/kernels.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/run.h"
#include "runtime/cuda/shared.h"

static int get(kiln_gpu* gpu, CUdevice_attribute attribute, int* out) {
  return KILN_CUDA_CALL(gpu->error, cuDeviceGetAttribute, out, attribute, gpu->device);
}

static int find_device(kiln_gpu* gpu, size_t ordinal) {
  KILN_TRY(kiln_cuda_require(gpu->error, KILN_OLDEST_CUDA, "Kiln"));
  const int status = KILN_CUDA_CALL(gpu->error, cuInit, 0);
  // The library may be a toolkit's stub, or not match the system's kernel.
  if (status != KILN_OK) return status == KILN_DEVICE_FAILED ? KILN_NO_DRIVER : status;
  int count, major, minor;
  KILN_CUDA_TRY(gpu->error, cuDeviceGetCount, &count);
  if (ordinal >= (size_t)count) {
    return kiln_cuda_fail(gpu->error, KILN_NO_DEVICE, "there is no GPU %zu: the driver finds %d",
                          ordinal, count);
  }
  gpu->ordinal = (int)ordinal;
  KILN_CUDA_TRY(gpu->error, cuDeviceGet, &gpu->device, gpu->ordinal);
  KILN_TRY(get(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
  KILN_TRY(get(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
  gpu->architecture = 10 * major + minor;
  if (gpu->architecture < gpu->code->architecture) {
    return kiln_cuda_fail(gpu->error, KILN_NO_DEVICE,
                          "the program was compiled for sm_%u and later, and GPU %d is sm_%d",
                          gpu->code->architecture, gpu->ordinal, gpu->architecture);
  }
  return get(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &gpu->most_shared_bytes);
}

static int load_modules(kiln_gpu* gpu) {
  gpu->modules = (CUmodule*)calloc(gpu->code->image_count + 1, sizeof *gpu->modules);
  if (gpu->modules == NULL) return kiln_host_is_full(gpu->error);
  for (uint32_t i = 0; i < gpu->code->image_count; ++i)
    KILN_TRY(kiln_acquire_module(gpu, &gpu->code->images[i], &gpu->modules[i]));
  KILN_TRY(kiln_acquire_module(gpu, &(kiln_device_image){kiln_cuda_plain_ptx}, &gpu->plain_module));
  return KILN_CUDA_CALL(gpu->error, cuModuleGetFunction, &gpu->bind, gpu->plain_module,
                        "kiln_bind");
}

static int fill(kiln_gpu* gpu, const void* weights) {
  KILN_CUDA_TRY(gpu->error, cuStreamCreate, &gpu->stream, CU_STREAM_NON_BLOCKING);
  KILN_CUDA_TRY(gpu->error, cuEventCreate, &gpu->enqueued, CU_EVENT_DISABLE_TIMING);
  KILN_TRY(load_modules(gpu));
  KILN_TRY(kiln_acquire_weights(gpu, weights));
  KILN_TRY(kiln_create_memory(gpu));
  KILN_TRY(kiln_create_graph(gpu));
  return kiln_start_canceller(gpu);
}

// It takes whatever a failure of `fill` has left.
static void empty(kiln_gpu* gpu) {
  kiln_stop_canceller(gpu);
  if (gpu->graph != NULL) kiln_cuda.cuGraphExecDestroy(gpu->graph);
  if (gpu->nodes != NULL) kiln_cuda.cuGraphDestroy(gpu->nodes);
  kiln_destroy_memory(gpu);
  kiln_release_weights(gpu);
  for (uint32_t i = 0; gpu->modules != NULL && i < gpu->code->image_count; ++i)
    kiln_release_module(gpu, gpu->modules[i]);
  free((void*)gpu->modules);
  kiln_release_module(gpu, gpu->plain_module);
  kiln_release_module(gpu, gpu->conditional_module);
  if (gpu->enqueued != NULL) kiln_cuda.cuEventDestroy_v2(gpu->enqueued);
  if (gpu->stream != NULL) kiln_cuda.cuStreamDestroy_v2(gpu->stream);
}

static void destroy(kiln_gpu* gpu) {
  if (gpu->context != NULL) {
    kiln_cuda_wait(gpu);
    // Once the driver has shut down, only the host's share is left to free.
    const bool is_pushed = kiln_cuda.cuCtxPushCurrent_v2(gpu->context) == CUDA_SUCCESS;
    empty(gpu);
    if (is_pushed) kiln_cuda.cuCtxPopCurrent_v2(&(CUcontext){0});
    kiln_cuda.cuDevicePrimaryCtxRelease_v2(gpu->device);
  }
  free(gpu);
}

static int start(kiln_gpu* gpu, const void* weights, size_t ordinal) {
  KILN_TRY(find_device(gpu, ordinal));
  CUcontext context;
  KILN_CUDA_TRY(gpu->error, cuDevicePrimaryCtxRetain, &context, gpu->device);
  gpu->context = context;
  KILN_CUDA_TRY(gpu->error, cuCtxPushCurrent_v2, context);
  const int status = fill(gpu, weights);
  kiln_cuda.cuCtxPopCurrent_v2(&context);
  return status;
}

static int create(const kiln_program* program, const void* weights, size_t device, char* error,
                  kiln_gpu** out) {
  kiln_gpu* gpu = malloc(sizeof *gpu);
  if (gpu == NULL) return kiln_host_is_full(error);
  *gpu = (kiln_gpu){program, program->device, error};
  const int status = start(gpu, weights, device);
  if (status == KILN_OK) {
    *out = gpu;
  } else {
    destroy(gpu);
  }
  return status;
}

__attribute__((visibility("hidden"))) const kiln_device_runtime kiln_cuda_runtime = {
    create, destroy, kiln_cuda_run, kiln_cuda_cancel, kiln_cuda_enqueue, kiln_cuda_wait};
