#include "runtime/cuda/run.h"

#include <string.h>

#include "kiln/gpu.h"
#include "runtime/context.h"
#include "runtime/cuda/cancel.h"
#include "runtime/cuda/kernels.h"
#include "runtime/cuda/memory.h"

static int first_failure(kiln_gpu* gpu, int status, const char* function, CUresult result) {
  return status != KILN_OK ? status : kiln_cuda_status(gpu->error, function, result);
}

// Calls the driver even if `status` is a failure, which then stands.
#define CALL_ANYWAY(gpu, status, function, ...) \
  first_failure(gpu, status, #function, kiln_cuda.function(__VA_ARGS__))

// The addresses go as a kernel's parameters, which the driver takes at once. A copy would have to
// wait for the stream, or keep its source until the stream got there.
static int bind(kiln_gpu* gpu, const void* buffers, CUstream stream) {
  uint64_t count = gpu->code->caller_address_count;
  for (uint32_t i = 0; count > 0 && i < kiln_buffer_count(gpu); i += KILN_BOUND_AT_ONCE) {
    const uint32_t left = kiln_buffer_count(gpu) - i;
    const size_t bytes = (left < KILN_BOUND_AT_ONCE ? left : KILN_BOUND_AT_ONCE) * sizeof(void*);
    const char* given = (const char*)buffers + i * sizeof(void*);
    if (memcmp(gpu->bound + i, given, bytes) == 0) continue;
    CUdeviceptr starts[KILN_BOUND_AT_ONCE] = {0};
    memcpy(starts, given, bytes);
    uint64_t first = KILN_FIRST_CALLER_BUFFER + i;
    void* parameters[] = {&gpu->table, &gpu->caller_addresses, &count, &first, starts};
    KILN_CUDA_TRY(gpu->error, cuLaunchKernel, gpu->bind,
                  (count + KILN_OWN_THREADS - 1) / KILN_OWN_THREADS, 1, 1, KILN_OWN_THREADS, 1, 1,
                  0, stream, parameters, NULL);
    memcpy(gpu->bound + i, given, bytes);
  }
  return KILN_OK;
}

// Calls share the arena, so what comes next in `stream` follows those that were not waited for.
static int follow_earlier_calls(kiln_gpu* gpu, CUstream stream) {
  if (gpu->cancel.is_running)
    return KILN_CUDA_CALL(gpu->error, cuStreamWaitEvent, stream, gpu->enqueued, 0);
  kiln_begin_calls(gpu);
  return KILN_OK;
}

// `buffers` has an address on the device for each of the caller's.
static int launch(kiln_gpu* gpu, const void* buffers, CUstream stream) {
  if (gpu->graph == NULL) return KILN_OK;
  KILN_TRY(bind(gpu, buffers, stream));
  return KILN_CUDA_CALL(gpu->error, cuGraphLaunch, gpu->graph, stream);
}

static int fetch(kiln_gpu* gpu, kiln_span span) {
  return KILN_CUDA_CALL(gpu->error, cuMemcpyDtoHAsync_v2, kiln_staged(gpu, span.start), span.start,
                        span.end - span.start, gpu->stream);
}

// Waits for the context's stream even after a failure, since it may be using the caller's memory.
static int synchronize(kiln_gpu* gpu, int status) {
  return CALL_ANYWAY(gpu, status, cuStreamSynchronize, gpu->stream);
}

static int status_of(kiln_gpu* gpu, kiln_outcome* outcome) {
  if (outcome->stop == 0) return KILN_OK;
  if (outcome->failed_check == 0)
    return kiln_cuda_fail(gpu->error, KILN_CANCELLED, "%s", kiln_status_text(KILN_CANCELLED));
  const kiln_thunk* check = &gpu->code->thunks[outcome->failed_check - 1];
  void* numbers[KILN_MOST_CHECK_NUMBERS];
  for (int i = 0; i < KILN_MOST_CHECK_NUMBERS; ++i) numbers[i] = &outcome->numbers[i];
  return kiln_fail_check(gpu->error, check->attributes, numbers, kiln_kept_numbers(check));
}

// Ends the calls so far, whose outcome is on its way unless `status` is a failure.
static int finish(kiln_gpu* gpu, int status) {
  status = synchronize(gpu, status);
  if (status == KILN_OK) status = status_of(gpu, (kiln_outcome*)kiln_staged(gpu, gpu->outcome));
  if (!kiln_end_calls(gpu) && status == KILN_OK) return KILN_OK;
  return synchronize(gpu, CALL_ANYWAY(gpu, status, cuMemsetD8Async, gpu->outcome, 0,
                                      sizeof(kiln_outcome), gpu->stream));
}

static int send_and_launch(kiln_gpu* gpu, void* const* buffers) {
  KILN_TRY(follow_earlier_calls(gpu, gpu->stream));
  for (uint32_t i = 0; i < gpu->program->argument_count; ++i) {
    const kiln_buffer_info* buffer = &gpu->program->buffers[i];
    if (!kiln_is_staged(buffer)) {
      KILN_CUDA_TRY(gpu->error, cuMemcpyHtoDAsync_v2, gpu->copies[i], buffers[i], buffer->bytes,
                    gpu->stream);
    } else if (buffer->bytes > 0) {
      memcpy(kiln_staged(gpu, gpu->copies[i]), buffers[i], buffer->bytes);
    }
  }
  if (gpu->sent.end > gpu->sent.start) {
    KILN_CUDA_TRY(gpu->error, cuMemcpyHtoDAsync_v2, gpu->sent.start, gpu->staging,
                  gpu->sent.end - gpu->sent.start, gpu->stream);
  }
  KILN_TRY(launch(gpu, gpu->copies, gpu->stream));
  return fetch(gpu, gpu->fetched);
}

static int receive(kiln_gpu* gpu, void* const* buffers) {
  for (uint32_t i = gpu->program->argument_count; i < kiln_buffer_count(gpu); ++i) {
    const kiln_buffer_info* buffer = &gpu->program->buffers[i];
    if (!kiln_is_staged(buffer)) {
      KILN_CUDA_TRY(gpu->error, cuMemcpyDtoHAsync_v2, buffers[i], gpu->copies[i], buffer->bytes,
                    gpu->stream);
    } else if (buffer->bytes > 0) {
      memcpy(buffers[i], kiln_staged(gpu, gpu->copies[i]), buffer->bytes);
    }
  }
  return KILN_OK;
}

static int leave(int status) {
  kiln_cuda.cuCtxPopCurrent_v2(&(CUcontext){0});
  return status;
}

int kiln_cuda_run(kiln_gpu* gpu, void* const* buffers) {
  KILN_CUDA_TRY(gpu->error, cuCtxPushCurrent_v2, gpu->context);
  const int status = finish(gpu, send_and_launch(gpu, buffers));
  return leave(status != KILN_OK ? status : synchronize(gpu, receive(gpu, buffers)));
}

static int check_alignment(const kiln_gpu* gpu, void* const* buffers) {
  const kiln_program* program = gpu->program;
  for (uint32_t i = 0; i < kiln_buffer_count(gpu); ++i) {
    if (program->buffers[i].bytes == 0 || (uintptr_t)buffers[i] % KILN_GPU_ALIGNMENT == 0) continue;
    const bool is_argument = i < program->argument_count;
    return kiln_cuda_fail(gpu->error, KILN_INVALID_ARGUMENT, "%s %u is not aligned to %d bytes",
                          is_argument ? "argument" : "result",
                          is_argument ? i : i - program->argument_count, KILN_GPU_ALIGNMENT);
  }
  return KILN_OK;
}

static int copy_aliases_and_launch(kiln_gpu* gpu, void* const* buffers, CUstream stream) {
  for (uint32_t i = gpu->program->argument_count; i < kiln_buffer_count(gpu); ++i) {
    const kiln_buffer_info* result = &gpu->program->buffers[i];
    if (result->alias < 0 || result->bytes == 0 || buffers[i] == buffers[result->alias]) continue;
    KILN_CUDA_TRY(gpu->error, cuMemcpyDtoDAsync_v2, (uintptr_t)buffers[i],
                  (uintptr_t)buffers[result->alias], result->bytes, stream);
  }
  return launch(gpu, (const void*)buffers, stream);
}

static int enqueue(kiln_gpu* gpu, void* const* buffers, CUstream stream) {
  KILN_TRY(follow_earlier_calls(gpu, stream));
  const int status = copy_aliases_and_launch(gpu, buffers, stream);
  // Even a call that fails may have left work in the stream.
  return CALL_ANYWAY(gpu, status, cuEventRecord, gpu->enqueued, stream);
}

int kiln_cuda_enqueue(kiln_gpu* gpu, void* const* buffers, void* stream) {
  KILN_TRY(check_alignment(gpu, buffers));
  KILN_CUDA_TRY(gpu->error, cuCtxPushCurrent_v2, gpu->context);
  return leave(enqueue(gpu, buffers, stream));
}

int kiln_cuda_wait(kiln_gpu* gpu) {
  if (!gpu->cancel.is_running) return KILN_OK;
  KILN_CUDA_TRY(gpu->error, cuCtxPushCurrent_v2, gpu->context);
  int status = follow_earlier_calls(gpu, gpu->stream);
  if (status == KILN_OK)
    status = fetch(gpu, (kiln_span){gpu->outcome, gpu->outcome + sizeof(kiln_outcome)});
  return leave(finish(gpu, status));
}
