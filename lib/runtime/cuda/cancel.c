#include "runtime/cuda/cancel.h"

#include "runtime/cuda/kernels.h"
#include "runtime/system.h"

// A copy, since that needs none of the processors that the call may fill.
static void set_flag(kiln_gpu* gpu) {
  if (kiln_cuda.cuCtxPushCurrent_v2(gpu->context) != CUDA_SUCCESS) return;
  kiln_cuda.cuMemcpyHtoDAsync_v2(gpu->outcome + offsetof(kiln_outcome, stop),
                                 kiln_staged(gpu, gpu->fetched.end), 1, gpu->cancel.stream);
  kiln_cuda.cuStreamSynchronize(gpu->cancel.stream);
  kiln_cuda.cuCtxPopCurrent_v2(&(CUcontext){0});
  gpu->cancel.has_set_flag = true;
}

static void* serve(void* argument) {
  kiln_gpu* gpu = argument;
  for (;;) {
    pthread_mutex_lock(&gpu->cancel.mutex);
    const unsigned requests = gpu->cancel.requests;
    const bool is_quitting = gpu->cancel.is_quitting;
    if (gpu->cancel.is_running && requests != gpu->cancel.stale_requests) set_flag(gpu);
    pthread_mutex_unlock(&gpu->cancel.mutex);
    if (is_quitting) return NULL;
    kiln_futex_wait(&gpu->cancel.requests, requests);
  }
}

int kiln_start_canceller(kiln_gpu* gpu) {
  KILN_CUDA_TRY(gpu->error, cuStreamCreate, &gpu->cancel.stream, CU_STREAM_NON_BLOCKING);
  pthread_mutex_init(&gpu->cancel.mutex, NULL);
  gpu->cancel.has_thread = kiln_start_thread(&gpu->cancel.thread, serve, gpu);
  if (gpu->cancel.has_thread) return KILN_OK;
  return kiln_cuda_fail(gpu->error, KILN_THREAD_START_FAILED, "%s",
                        kiln_status_text(KILN_THREAD_START_FAILED));
}

void kiln_stop_canceller(kiln_gpu* gpu) {
  if (gpu->cancel.has_thread) {
    pthread_mutex_lock(&gpu->cancel.mutex);
    gpu->cancel.is_quitting = true;
    pthread_mutex_unlock(&gpu->cancel.mutex);
    kiln_cuda_cancel(gpu);
    pthread_join(gpu->cancel.thread, NULL);
  }
  if (gpu->cancel.stream != NULL) kiln_cuda.cuStreamDestroy_v2(gpu->cancel.stream);
}

void kiln_begin_calls(kiln_gpu* gpu) {
  pthread_mutex_lock(&gpu->cancel.mutex);
  gpu->cancel.stale_requests = gpu->cancel.requests;
  gpu->cancel.is_running = true;
  pthread_mutex_unlock(&gpu->cancel.mutex);
}

bool kiln_end_calls(kiln_gpu* gpu) {
  pthread_mutex_lock(&gpu->cancel.mutex);
  const bool has_set_flag = gpu->cancel.has_set_flag;
  gpu->cancel.is_running = gpu->cancel.has_set_flag = false;
  pthread_mutex_unlock(&gpu->cancel.mutex);
  return has_set_flag;
}

void kiln_cuda_cancel(kiln_gpu* gpu) {
  ++gpu->cancel.requests;
  kiln_futex_wake(&gpu->cancel.requests);
}
