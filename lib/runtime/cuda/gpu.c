#include "kiln/gpu.h"

#include "runtime/bind.h"

static int check_has_gpu(kiln_context* context) {
  if (context == NULL) return KILN_INVALID_ARGUMENT;
  if (context->gpu != NULL) return KILN_OK;
  return kiln_fail(context, KILN_INVALID_ARGUMENT, "the program was not compiled for a GPU");
}

int kiln_gpu_run(kiln_context* context, void* const* arguments, void* const* results,
                 struct CUstream_st* stream) {
  int status = check_has_gpu(context);
  if (status == KILN_OK) status = kiln_bind(context, arguments, results);
  if (status != KILN_OK) return status;
  return context->program->device->runtime->enqueue(
      context->gpu, context->allocations + KILN_FIRST_CALLER_BUFFER, stream);
}

int kiln_gpu_wait(kiln_context* context) {
  const int status = check_has_gpu(context);
  return status != KILN_OK ? status : context->program->device->runtime->wait(context->gpu);
}
