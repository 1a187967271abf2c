/* Keeps the arrays on the GPU, and puts several calls in a stream before it waits. */
#include <cuda.h>
#include <kiln/gpu.h>
#include <stdio.h>
#include <stdlib.h>

#include "roots.h"

static void must(int status, const char* what) {
  if (status == 0) return;
  fprintf(stderr, "%s failed with %d\n", what, status);
  exit(1);
}
#define MUST(call) must(call, #call)

static void* to_device(const void* array, size_t bytes, CUstream stream) {
  CUdeviceptr copy;
  MUST(cuMemAlloc(&copy, bytes));
  MUST(cuMemcpyHtoDAsync(copy, array, bytes, stream));
  return (void*)copy;
}

int main(void) {
  kiln_context* context;
  MUST(kiln_context_create(&roots_program, NULL, &context));

  /* Kiln uses the device's primary context, as the CUDA runtime does. */
  CUdevice device;
  CUcontext primary;
  CUstream stream;
  MUST(cuDeviceGet(&device, 0));
  MUST(cuDevicePrimaryCtxRetain(&primary, device));
  MUST(cuCtxPushCurrent(primary));
  MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

  float x[ROOTS_X_ELEMENTS];
  for (int i = 0; i < ROOTS_X_ELEMENTS; ++i) x[i] = (float)i + 1;
  const int32_t steps = 4;
  void* arguments[] = {to_device(x, sizeof x, stream), to_device(x, sizeof x, stream),
                       to_device(&steps, sizeof steps, stream)};
  void* results[] = {arguments[ROOTS_RESULT_ALIAS]};

  for (int i = 0; i < 3; ++i) MUST(kiln_gpu_run(context, arguments, results, stream));
  MUST(kiln_gpu_wait(context));

  MUST(cuMemcpyDtoHAsync(x, (CUdeviceptr)results[0], sizeof x, stream));
  MUST(cuStreamSynchronize(stream));
  printf("the roots of 2 and 256 are %.5f and %.5f\n", x[1], x[255]);

  for (int i = 0; i < 3; ++i) MUST(cuMemFree((CUdeviceptr)arguments[i]));
  MUST(cuStreamDestroy(stream));
  MUST(cuCtxPopCurrent(&primary));
  MUST(cuDevicePrimaryCtxRelease(device));
  kiln_context_destroy(context);
}
