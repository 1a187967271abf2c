// Builds a call frame in scratch, and calls the handler.
#include "runtime/ffi/ffi.h"

_Static_assert(sizeof(XLA_FFI_Buffer) + sizeof(void*) + 2 * sizeof(XLA_FFI_ArgType) <=
                   KILN_FFI_BUFFER_BYTES,
               "stored programs have planned this much");

const char* kiln_call_ffi(const kiln_custom_call_frame* frame) {
  const kiln_ffi_call* call = frame->attributes;
  const int64_t count = call->operand_count + call->result_count;
  char* message = frame->scratch;
  XLA_FFI_Buffer* buffers = (XLA_FFI_Buffer*)(message + KILN_ERROR_BYTES);
  void** pointers = (void**)(buffers + count);
  XLA_FFI_ArgType* argument_kinds = (XLA_FFI_ArgType*)(pointers + count);
  XLA_FFI_RetType* result_kinds = (XLA_FFI_RetType*)(argument_kinds + count);

  void* const* address = frame->buffers;
  for (int64_t i = 0; i < count; ++i) {
    const kiln_ffi_buffer* buffer = &call->buffers[i];
    buffers[i] =
        (XLA_FFI_Buffer){.struct_size = XLA_FFI_Buffer_STRUCT_SIZE,
                         .dtype = (XLA_FFI_DataType)buffer->type,
                         .data = buffer->type == XLA_FFI_DataType_TOKEN ? NULL : *address++,
                         .rank = buffer->rank,
                         .dims = buffer->dims};
    pointers[i] = &buffers[i];
    argument_kinds[i] = XLA_FFI_ArgType_BUFFER;
    result_kinds[i] = XLA_FFI_RetType_BUFFER;
  }
  XLA_FFI_CallFrame call_frame = {
      .struct_size = XLA_FFI_CallFrame_STRUCT_SIZE,
      .api = kiln_ffi_api(),
      .stage = XLA_FFI_ExecutionStage_EXECUTE,
      .args = {XLA_FFI_Args_STRUCT_SIZE, NULL, call->operand_count, argument_kinds, pointers},
      .rets = {XLA_FFI_Rets_STRUCT_SIZE, NULL, call->result_count, result_kinds,
               pointers + call->operand_count},
      .attrs = *call->attributes};

  XLA_FFI_Error* error = call->handler(&call_frame);
  if (error == NULL && call_frame.future != NULL) error = kiln_ffi_await(call_frame.future);
  if (error == NULL) return NULL;
  kiln_ffi_take_error(error, call->target, message);
  return message;
}
