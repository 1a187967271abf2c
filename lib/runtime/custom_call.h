// How a program calls a C function. Stored objects rely on it: fields may only be added at the end.
#ifndef KILN_RUNTIME_CUSTOM_CALL_H_
#define KILN_RUNTIME_CUSTOM_CALL_H_

#include <stdint.h>

#include "kiln/custom_call.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kiln_custom_call_frame {
  void* const* buffers;    // The operands, then the leaves of the result.
  const void* attributes;  // The bytes that the compiler chose, aligned to 8.
  void* scratch;           // As much as the compiler planned, aligned to 64.
  uint64_t* rng_state;     // The context's 128-bit counter, low word first.
  // If the compiler gave the call several tasks: their number, and those to do now. Otherwise zero.
  int64_t tasks, first_task, end_task;
} kiln_custom_call_frame;

// The longest cause that a context keeps, with its zero byte.
enum { KILN_ERROR_BYTES = 512 };

// Returns null, or the cause of its failure, which may be in scratch. It runs on the caller's
// thread, unless it has several tasks, and then it cannot fail.
typedef const char* (*kiln_custom_call)(const kiln_custom_call_frame* frame);

// Writes the counter to its one buffer, then adds its attribute, a uint64_t.
__attribute__((visibility("hidden"))) const char* kiln_rng_state(
    const kiln_custom_call_frame* frame);

typedef struct kiln_c_call {
  kiln_c_function* function;
  const kiln_buffer_info* buffers;  // The operands, then the results.
  uint64_t operand_count, result_count;
  const char* config;
  uint64_t config_bytes, gives_tuple;
  const char* target;
} kiln_c_call;

// Its attributes are a kiln_c_call, and its scratch has KILN_ERROR_BYTES.
__attribute__((visibility("hidden"))) const char* kiln_call_c(const kiln_custom_call_frame* frame);

#ifdef __cplusplus
}
#endif

#endif  // KILN_RUNTIME_CUSTOM_CALL_H_
