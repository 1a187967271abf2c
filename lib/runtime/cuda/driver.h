// Finds NVIDIA's driver, and turns its errors into statuses.
#ifndef KILN_RUNTIME_CUDA_DRIVER_H_
#define KILN_RUNTIME_CUDA_DRIVER_H_

#include "kiln/runtime.h"
#include "runtime/cuda/types.h"

#pragma GCC visibility push(hidden)

// Versions of CUDA, as the driver numbers them.
enum { KILN_OLDEST_CUDA = 12000, KILN_CUDA_WITH_CONDITIONS = 12040 };

extern struct kiln_cuda_functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define KILN_CUDA_FUNCTION(symbol, version, parameters) CUresult(*symbol) parameters;
#include "runtime/cuda/driver.def"
} kiln_cuda;

// Each `error` has KILN_ERROR_BYTES.

// Makes kiln_cuda usable, with the functions of that version. The driver stays loaded for good.
int kiln_cuda_require(char* error, int version, const char* what_needs_it);

// Sets the text, and returns `status`.
__attribute__((cold, format(printf, 3, 4))) int kiln_cuda_fail(char* error, int status,
                                                               const char* format, ...);
// The same for what one of the driver's functions has returned, unless that is success.
int kiln_cuda_status(char* error, const char* function, CUresult result);

#define KILN_CUDA_CALL(error, function, ...) \
  kiln_cuda_status(error, #function, kiln_cuda.function(__VA_ARGS__))

#define KILN_TRY(call)                  \
  do {                                  \
    const int tried = (call);           \
    if (tried != KILN_OK) return tried; \
  } while (0)
#define KILN_CUDA_TRY(...) KILN_TRY(KILN_CUDA_CALL(__VA_ARGS__))

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_CUDA_DRIVER_H_
