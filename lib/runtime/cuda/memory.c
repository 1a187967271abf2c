#include "runtime/cuda/memory.h"

#include <stdlib.h>
#include <string.h>

#include "kiln/gpu.h"
#include "runtime/cuda/kernels.h"

// Each transfer has a fixed cost, so arrays up to this size are gathered and go in one.
enum { MOST_STAGED_BYTES = 64 << 10 };
// Larger ones start where the driver's own allocations would.
enum { LARGE_ALIGNMENT = 256 };

bool kiln_is_staged(const kiln_buffer_info* buffer) { return buffer->bytes <= MOST_STAGED_BYTES; }

int kiln_host_is_full(char* error) {
  return kiln_cuda_fail(error, KILN_OUT_OF_MEMORY, "the host is out of memory");
}

int kiln_allocate_on_device(kiln_gpu* gpu, size_t bytes, const char* what, CUdeviceptr* out) {
  const int status = KILN_CUDA_CALL(gpu->error, cuMemAlloc_v2, out, bytes);
  if (status != KILN_OK) *out = 0;
  if (status != KILN_OUT_OF_MEMORY) return status;
  size_t free_bytes, all_bytes;
  KILN_CUDA_TRY(gpu->error, cuMemGetInfo_v2, &free_bytes, &all_bytes);
  return kiln_cuda_fail(
      gpu->error, status,
      "GPU %d has too little memory: %s need %zu bytes, and %zu of its %zu are free", gpu->ordinal,
      what, bytes, free_bytes, all_bytes);
}

int kiln_upload(kiln_gpu* gpu, CUdeviceptr to, const void* from, size_t bytes) {
  if (bytes == 0) return KILN_OK;
  KILN_CUDA_TRY(gpu->error, cuMemcpyHtoDAsync_v2, to, from, bytes, gpu->stream);
  return KILN_CUDA_CALL(gpu->error, cuStreamSynchronize, gpu->stream);
}

static CUdeviceptr take(CUdeviceptr* next, size_t bytes, size_t alignment) {
  const CUdeviceptr start = (*next + alignment - 1) / alignment * alignment;
  *next = start + bytes;
  return start;
}

// How kiln_run moves one of the caller's buffers. The small ones lie in this order, so that what is
// sent and what is fetched are one span each. A result shares the copy of the argument it aliases.
typedef enum traffic { SENT, SENT_AND_FETCHED, FETCHED, LARGE, SHARED } traffic;

static void classify(const kiln_program* program, traffic* kinds) {
  for (uint32_t i = 0; i < program->argument_count + program->result_count; ++i) {
    const kiln_buffer_info* buffer = &program->buffers[i];
    kinds[i] = !kiln_is_staged(buffer) ? LARGE : i < program->argument_count ? SENT : FETCHED;
    if (buffer->alias < 0) continue;
    if (kinds[i] == FETCHED) kinds[buffer->alias] = SENT_AND_FETCHED;
    kinds[i] = SHARED;
  }
}

// Places the copies of one kind, and returns their span.
static kiln_span place(kiln_gpu* gpu, const traffic* kinds, traffic kind, CUdeviceptr* next) {
  const size_t alignment = kind == LARGE ? LARGE_ALIGNMENT : KILN_GPU_ALIGNMENT;
  const CUdeviceptr start = take(next, 0, alignment);
  for (uint32_t i = 0; i < kiln_buffer_count(gpu); ++i) {
    const kiln_buffer_info* buffer = &gpu->program->buffers[i];
    if (kinds[i] != kind) continue;
    gpu->copies[i] =
        kind == SHARED ? gpu->copies[buffer->alias] : take(next, buffer->bytes, alignment);
  }
  return (kiln_span){start, *next};
}

// Sets the addresses that follow from `gpu->memory`, and returns how many bytes they take.
static size_t lay_out(kiln_gpu* gpu, const traffic* kinds) {
  const struct kiln_device_program* code = gpu->code;
  CUdeviceptr next = gpu->memory + code->arena_bytes;
  gpu->table = take(&next, code->address_count * sizeof(CUdeviceptr), KILN_GPU_ALIGNMENT);
  gpu->caller_addresses =
      take(&next, code->caller_address_count * sizeof(kiln_address), KILN_GPU_ALIGNMENT);
  gpu->sent.start = place(gpu, kinds, SENT, &next).start;
  const kiln_span both = place(gpu, kinds, SENT_AND_FETCHED, &next);
  gpu->sent.end = both.end;
  gpu->outcome = take(&next, sizeof(kiln_outcome), KILN_GPU_ALIGNMENT);
  gpu->fetched = (kiln_span){both.start, place(gpu, kinds, FETCHED, &next).end};
  place(gpu, kinds, LARGE, &next);
  return place(gpu, kinds, SHARED, &next).end - gpu->memory;
}

static int allocate(kiln_gpu* gpu) {
  traffic* kinds = calloc(kiln_buffer_count(gpu) + 1, sizeof *kinds);
  if (kinds == NULL) return kiln_host_is_full(gpu->error);
  classify(gpu->program, kinds);
  const int status = kiln_allocate_on_device(
      gpu, lay_out(gpu, kinds), "a context's scratch, arguments and results", &gpu->memory);
  lay_out(gpu, kinds);
  free(kinds);
  return status;
}

// The caller's entries stay null until a call binds them.
static int fill_table(kiln_gpu* gpu) {
  const struct kiln_device_program* code = gpu->code;
  CUdeviceptr* table = calloc(code->address_count + 1, sizeof *table);
  if (table == NULL) return kiln_host_is_full(gpu->error);
  const CUdeviceptr starts[] = {[KILN_ARENA] = gpu->memory,
                                [KILN_WEIGHTS] = gpu->weights,
                                [KILN_CANCEL_FLAG] = gpu->outcome + offsetof(kiln_outcome, stop)};
  for (uint32_t i = code->caller_address_count; i < code->address_count; ++i) {
    const kiln_address* address = &code->addresses[i];
    table[address->entry] = starts[address->allocation] + address->offset;
  }
  const int status = kiln_upload(gpu, gpu->table, table, code->address_count * sizeof *table);
  free(table);
  return status;
}

int kiln_create_memory(kiln_gpu* gpu) {
  gpu->bound = calloc(2 * kiln_buffer_count(gpu) + 1, sizeof(CUdeviceptr));
  if (gpu->bound == NULL) return kiln_host_is_full(gpu->error);
  gpu->copies = gpu->bound + kiln_buffer_count(gpu);
  KILN_TRY(allocate(gpu));

  const size_t staged_bytes = gpu->fetched.end - gpu->sent.start;
  void* staging;
  KILN_CUDA_TRY(gpu->error, cuMemAllocHost_v2, &staging, staged_bytes + 1);
  gpu->staging = memset(staging, 0, staged_bytes);
  gpu->staging[staged_bytes] = 1;
  KILN_TRY(kiln_upload(gpu, gpu->sent.start, staging, staged_bytes));
  KILN_TRY(kiln_upload(gpu, gpu->caller_addresses, gpu->code->addresses,
                       gpu->code->caller_address_count * sizeof(kiln_address)));
  return fill_table(gpu);
}

void kiln_destroy_memory(kiln_gpu* gpu) {
  if (gpu->staging != NULL) kiln_cuda.cuMemFreeHost(gpu->staging);
  if (gpu->memory != 0) kiln_cuda.cuMemFree_v2(gpu->memory);
  free(gpu->bound);
}
