#include "runtime/cuda/shared.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cuda/memory.h"

typedef struct shared {
  CUcontext context;
  uint64_t key[2];
  // It has one of the two.
  CUdeviceptr weights;
  CUmodule module;
  size_t users;
  struct shared* next;
} shared;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static shared* all;

typedef int maker(kiln_gpu* gpu, const void* source, shared* entry);

static int acquire_locked(kiln_gpu* gpu, shared* wanted, maker* make, const void* source) {
  shared* entry = all;
  while (entry != NULL && (entry->context != gpu->context ||
                           memcmp(entry->key, wanted->key, sizeof entry->key) != 0)) {
    entry = entry->next;
  }
  if (entry == NULL) {
    entry = malloc(sizeof *entry);
    if (entry == NULL) return kiln_host_is_full(gpu->error);
    *entry = (shared){gpu->context, {wanted->key[0], wanted->key[1]}, .next = all};
    const int status = make(gpu, source, entry);
    if (status != KILN_OK) {
      free(entry);
      return status;
    }
    all = entry;
  }
  ++entry->users;
  *wanted = *entry;
  return KILN_OK;
}

// Fills in `wanted` from the entry with its key, which is made from `source` if there is none.
static int acquire(kiln_gpu* gpu, shared* wanted, maker* make, const void* source) {
  pthread_mutex_lock(&mutex);
  const int status = acquire_locked(gpu, wanted, make, source);
  pthread_mutex_unlock(&mutex);
  return status;
}

static void release(const kiln_gpu* gpu, CUdeviceptr weights, CUmodule module) {
  pthread_mutex_lock(&mutex);
  for (shared** link = &all; *link != NULL; link = &(*link)->next) {
    shared* entry = *link;
    if (entry->context != gpu->context || entry->weights != weights || entry->module != module)
      continue;
    if (--entry->users > 0) break;
    if (weights != 0) kiln_cuda.cuMemFree_v2(weights);
    if (module != NULL) kiln_cuda.cuModuleUnload(module);
    *link = entry->next;
    free(entry);
    break;
  }
  pthread_mutex_unlock(&mutex);
}

static int upload(kiln_gpu* gpu, const void* weights, shared* entry) {
  const size_t bytes = gpu->code->weights_bytes;
  KILN_TRY(kiln_allocate_on_device(gpu, bytes, "the weights", &entry->weights));
  const int status = kiln_upload(gpu, entry->weights, weights, bytes);
  if (status != KILN_OK) kiln_cuda.cuMemFree_v2(entry->weights);
  return status;
}

int kiln_acquire_weights(kiln_gpu* gpu, const void* weights) {
  if (gpu->code->weights_bytes == 0) return KILN_OK;
  // Each context maps a file at an address of its own.
  const kiln_weights_header* file = gpu->program->weights_header;
  shared wanted = {.key = {(uintptr_t)weights, gpu->code->weights_bytes}};
  if (file != NULL) memcpy(wanted.key, file->fingerprint, sizeof wanted.key);
  KILN_TRY(acquire(gpu, &wanted, upload, weights));
  gpu->weights = wanted.weights;
  return KILN_OK;
}

// A cubin runs on its own architecture and on the later ones of its major version. A driver refuses
// one from a toolkit that is too new, and may still compile the PTX.
static int load(kiln_gpu* gpu, const void* source, shared* entry) {
  const kiln_device_image* image = source;
  for (int64_t i = image->cubin_count - 1; i >= 0; --i) {
    const kiln_cubin* cubin = &image->cubins[i];
    if (cubin->architecture / 10 == gpu->architecture / 10 &&
        cubin->architecture <= gpu->architecture &&
        kiln_cuda.cuModuleLoadDataEx(&entry->module, cubin->bytes, 0, NULL, NULL) == CUDA_SUCCESS) {
      return KILN_OK;
    }
  }
  char log[KILN_ERROR_BYTES / 2] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, (void*)(sizeof log - 1)};
  const int status = KILN_CUDA_CALL(gpu->error, cuModuleLoadDataEx, &entry->module, image->ptx, 2,
                                    options, values);
  if (status == KILN_OK || log[0] == 0) return status;
  const size_t length = strlen(gpu->error);
  snprintf(gpu->error + length, KILN_ERROR_BYTES - length, ": %s", log);
  return status;
}

int kiln_acquire_module(kiln_gpu* gpu, const kiln_device_image* image, CUmodule* out) {
  shared wanted = {.key = {(uintptr_t)image->ptx}};
  KILN_TRY(acquire(gpu, &wanted, load, image));
  *out = wanted.module;
  return KILN_OK;
}

void kiln_release_weights(const kiln_gpu* gpu) { release(gpu, gpu->weights, NULL); }

void kiln_release_module(const kiln_gpu* gpu, CUmodule module) { release(gpu, 0, module); }
