// The host's half of XLA's FFI, for one device and the caller's thread.
//
// This is version 0.6 of it, whichever version the headers have. What they lack or have renamed
// since 0.3 is declared here.
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/ffi/ffi.h"

// How each function's arguments start.
typedef struct args_start {
  size_t struct_size;
  void* extension_start;
} args_start;

struct XLA_FFI_Error {
  XLA_FFI_Error_Code code;
  const char* message;
};

// Any other error is from malloc, with its message after it.
static XLA_FFI_Error out_of_memory = {XLA_FFI_Error_Code_RESOURCE_EXHAUSTED, "out of memory"};

static XLA_FFI_Error* new_error(XLA_FFI_Error_Code code, const char* message) {
  const size_t bytes = strlen(message) + 1;
  XLA_FFI_Error* error = malloc(sizeof *error + bytes);
  if (error == NULL) return &out_of_memory;
  *error = (XLA_FFI_Error){code, memcpy(error + 1, message, bytes)};
  return error;
}

static void free_error(XLA_FFI_Error* error) {
  if (error != &out_of_memory) free(error);
}

void kiln_ffi_take_error(XLA_FFI_Error* error, const char* target, char* text) {
  snprintf(text, KILN_ERROR_BYTES, "%s: %s", target, error->message);
  free_error(error);
}

static XLA_FFI_Error* create_error(XLA_FFI_Error_Create_Args* args) {
  return new_error(args->errc, args->message);
}

typedef struct details_args {
  args_start start;
  XLA_FFI_Error* error;
  const char* message;
  XLA_FFI_Error_Code code;  // Older handlers' arguments end before it.
} details_args;

static void get_details(details_args* args) {
  args->message = args->error->message;
  if (args->start.struct_size > offsetof(details_args, code)) args->code = args->error->code;
}

static void destroy_error(XLA_FFI_Error_Destroy_Args* args) { free_error(args->error); }

struct XLA_FFI_Future {
  XLA_FFI_Error* error;
  atomic_bool is_ready;
};

static XLA_FFI_Error* create_future(XLA_FFI_Future_Create_Args* args) {
  args->future = calloc(1, sizeof *args->future);
  return args->future != NULL ? NULL : &out_of_memory;
}

static XLA_FFI_Error* set_available(XLA_FFI_Future_SetAvailable_Args* args) {
  args->future->is_ready = 1;
  return NULL;
}

static XLA_FFI_Error* set_error(XLA_FFI_Future_SetError_Args* args) {
  args->future->error = args->error;
  args->future->is_ready = 1;
  return NULL;
}

XLA_FFI_Error* kiln_ffi_await(XLA_FFI_Future* future) {
  while (!future->is_ready) sched_yield();
  XLA_FFI_Error* error = future->error;
  free(future);
  return error;
}

static XLA_FFI_Error* allocate(XLA_FFI_DeviceMemory_Allocate_Args* args) {
  const size_t alignment = args->alignment > sizeof(void*) ? args->alignment : sizeof(void*);
  return posix_memalign(&args->data, alignment, args->size) == 0 ? NULL : &out_of_memory;
}

static XLA_FFI_Error* release(XLA_FFI_DeviceMemory_Free_Args* args) {
  free(args->data);
  return NULL;
}

static XLA_FFI_Error* schedule(XLA_FFI_ThreadPool_Schedule_Args* args) {
  args->task(args->data);
  return NULL;
}

static XLA_FFI_Error* count_threads(XLA_FFI_ThreadPool_NumThreads_Args* args) {
  *args->num_threads = 1;
  return NULL;
}

static XLA_FFI_Error* get_run_id(XLA_FFI_RunId_Get_Args* args) {
  args->run_id = 0;
  return NULL;
}

static XLA_FFI_Error* get_device(XLA_FFI_DeviceOrdinal_Get_Args* args) {
  args->device_ordinal = 0;
  return NULL;
}

typedef struct extension_args {
  args_start start;
  void* context;
  int64_t type;
  const void* extension;
} extension_args;

static XLA_FFI_Error* find_extension(extension_args* args) {
  args->extension = NULL;
  return NULL;
}

typedef struct options_args {
  args_start start;
  void* context;
  const XLA_FFI_Attrs* options;
} options_args;

static XLA_FFI_Error* get_options(options_args* args) {
  static const XLA_FFI_Attrs none = {.struct_size = XLA_FFI_Attrs_STRUCT_SIZE};
  args->options = &none;
  return NULL;
}

typedef struct logical_device_args {
  args_start start;
  void* context;
  int32_t replica, partition, replica_count, partition_count;
} logical_device_args;

static XLA_FFI_Error* get_logical_device(logical_device_args* args) {
  args->replica = args->partition = 0;
  args->replica_count = args->partition_count = 1;
  return NULL;
}

#define KILN_REFUSE(function, what)                                                    \
  static XLA_FFI_Error* function(args_start* args) {                                   \
    (void)args;                                                                        \
    return new_error(XLA_FFI_Error_Code_UNIMPLEMENTED, "Kiln does not support " what); \
  }
KILN_REFUSE(refuse_registration, "registering handlers or types")
KILN_REFUSE(refuse_stream, "streams")
KILN_REFUSE(refuse_user_data, "user data")
KILN_REFUSE(refuse_state, "a handler's state")
KILN_REFUSE(refuse_newer, "what XLA's FFI has added since version 0.6")

typedef void (*function)(void);
enum { KNOWN_FUNCTIONS = 21, SPARE_FUNCTIONS = 16 };

// An XLA_FFI_Api, in which functions keep their places from version to version.
typedef struct api {
  args_start start;
  XLA_FFI_Api_Version version;
  const void* internal;
  function known[KNOWN_FUNCTIONS];
  // Handlers call some new functions without looking at the table's size.
  function spare[SPARE_FUNCTIONS];
} api;
_Static_assert(offsetof(api, known) == offsetof(XLA_FFI_Api, XLA_FFI_Error_Create) &&
                   offsetof(api, known[17]) == offsetof(XLA_FFI_Api, XLA_FFI_DeviceOrdinal_Get),
               "the headers have another layout");

const XLA_FFI_Api* kiln_ffi_api(void) {
  // clang-format off
  static const api table = {
      .start = {offsetof(api, spare)},
      .version = {XLA_FFI_Api_Version_STRUCT_SIZE, NULL, 0, 6},
      .known = {
          (function)create_error, (function)get_details, (function)destroy_error,
          (function)refuse_registration, (function)refuse_stream, (function)refuse_registration,
          (function)refuse_user_data, (function)refuse_state, (function)refuse_state,
          (function)allocate, (function)release, (function)schedule, (function)count_threads,
          (function)create_future, (function)set_available, (function)set_error,
          (function)get_run_id, (function)get_device,
          (function)find_extension, (function)get_options, (function)get_logical_device},
      .spare = {[0 ... SPARE_FUNCTIONS - 1] = (function)refuse_newer}};
  // clang-format on
  return (const XLA_FFI_Api*)&table;
}
