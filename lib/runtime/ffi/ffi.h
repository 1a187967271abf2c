// How a program calls a handler for XLA's FFI. Stored objects rely on it.
#ifndef KILN_RUNTIME_FFI_FFI_H_
#define KILN_RUNTIME_FFI_FFI_H_

#include "runtime/custom_call.h"
#include "xla/ffi/api/c_api.h"

#if XLA_FFI_API_MAJOR != 0 || XLA_FFI_API_MINOR < 3
#error "Kiln hosts XLA's FFI from version 0.3 on"
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kiln_ffi_buffer {
  int64_t type;  // An XLA_FFI_DataType. A token has no address in the frame.
  int64_t rank;
  int64_t* dims;
} kiln_ffi_buffer;

typedef struct kiln_ffi_call {
  XLA_FFI_Handler* handler;
  const kiln_ffi_buffer* buffers;  // The operands, then the results.
  int64_t operand_count, result_count;
  const XLA_FFI_Attrs* attributes;
  const char* target;
} kiln_ffi_call;

// The scratch that a call needs for each of its buffers, beside KILN_ERROR_BYTES.
enum { KILN_FFI_BUFFER_BYTES = 128 };

#pragma GCC visibility push(hidden)

// Its attributes are a kiln_ffi_call.
const char* kiln_call_ffi(const kiln_custom_call_frame* frame);

// What handlers call back.
const XLA_FFI_Api* kiln_ffi_api(void);
// Waits for a handler that finishes later, and frees `future`.
XLA_FFI_Error* kiln_ffi_await(XLA_FFI_Future* future);
// Writes it to `text`, which has KILN_ERROR_BYTES, and frees it.
void kiln_ffi_take_error(XLA_FFI_Error* error, const char* target, char* text);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif  // KILN_RUNTIME_FFI_FFI_H_
