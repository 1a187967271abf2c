#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/custom_call.h"

#define LIBRARY "libcuda.so.1"

struct kiln_cuda_functions kiln_cuda;

static const struct {
  const char* symbol;
  int version;
  void** address;
} functions[] = {
#define KILN_CUDA_FUNCTION(symbol, version, ...) {#symbol, version, (void**)&kiln_cuda.symbol},
#include "runtime/cuda/driver.def"
};
enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char load_error[KILN_ERROR_BYTES];

static void load(void) {
  // The driver would get a second libc, and crash.
  if (dlsym(RTLD_DEFAULT, "dlopen") == NULL) {
    snprintf(load_error, sizeof load_error, "the host is linked statically");
    return;
  }
  void* library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) {
    snprintf(load_error, sizeof load_error, "%s", dlerror());
    return;
  }
  for (int i = 0; i < FUNCTION_COUNT; ++i)
    *functions[i].address = dlsym(library, functions[i].symbol);
}

int kiln_cuda_require(char* error, int version, const char* what_needs_it) {
  pthread_once(&once, load);
  if (load_error[0] != 0)
    return kiln_cuda_fail(error, KILN_NO_DRIVER, "NVIDIA's driver cannot be loaded: %s",
                          load_error);
  int found = 0;
  if (kiln_cuda.cuDriverGetVersion == NULL || kiln_cuda.cuDriverGetVersion(&found) != CUDA_SUCCESS)
    return kiln_cuda_fail(error, KILN_NO_DRIVER, LIBRARY " is not a working driver");
  if (found < version) {
    return kiln_cuda_fail(
        error, KILN_NO_DRIVER, "NVIDIA's driver is too old: it has CUDA %d.%d, and %s needs %d.%d",
        found / 1000, found % 1000 / 10, what_needs_it, version / 1000, version % 1000 / 10);
  }
  for (int i = 0; i < FUNCTION_COUNT; ++i) {
    if (functions[i].version <= version && *functions[i].address == NULL)
      return kiln_cuda_fail(error, KILN_NO_DRIVER, LIBRARY " lacks %s", functions[i].symbol);
  }
  return KILN_OK;
}

int kiln_cuda_fail(char* error, int status, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(error, KILN_ERROR_BYTES, format, values);
  va_end(values);
  return status;
}

static int status_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return KILN_OUT_OF_MEMORY;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
      return KILN_NO_DEVICE;
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
      return KILN_NO_DRIVER;
    default:
      return KILN_DEVICE_FAILED;
  }
}

int kiln_cuda_status(char* error, const char* function, CUresult result) {
  if (result == CUDA_SUCCESS) return KILN_OK;
  const char* name = NULL;
  kiln_cuda.cuGetErrorName(result, &name);
  return kiln_cuda_fail(error, status_of(result), "%s: %s gave %s (%d)",
                        kiln_status_text(status_of(result)), function,
                        name != NULL ? name : "an unknown error", (int)result);
}
