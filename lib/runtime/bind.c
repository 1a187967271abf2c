#include "runtime/bind.h"

#include "runtime/sizes.h"

void kiln_resolve_addresses(kiln_context* context, uint32_t first, uint32_t end) {
  const kiln_address* addresses = context->program->addresses;
  for (const kiln_address* address = addresses + first; address != addresses + end; ++address) {
    context->addresses[address->entry] =
        (char*)context->allocations[address->allocation] + address->offset;
  }
}

// Here, buffers are numbered through the arguments and on through the results.
static uintptr_t start_of(const kiln_context* context, uint32_t buffer) {
  return (uintptr_t)context->allocations[KILN_FIRST_CALLER_BUFFER + buffer];
}

static int64_t bytes_of(const kiln_context* context, uint32_t buffer) {
  return context->bytes != NULL ? context->bytes[buffer] : context->program->buffers[buffer].bytes;
}

static const char* side_of(const kiln_program* program, uint32_t buffer) {
  return buffer < program->argument_count ? "argument" : "result";
}

static uint32_t index_of(const kiln_program* program, uint32_t buffer) {
  return buffer < program->argument_count ? buffer : buffer - program->argument_count;
}

static bool is_in_place(const kiln_context* context, uint32_t result) {
  const int32_t argument = context->program->buffers[result].alias;
  return argument >= 0 && start_of(context, argument) == start_of(context, result);
}

static int check_each(kiln_context* context, uint32_t count) {
  const kiln_program* program = context->program;
  for (uint32_t i = 0; i < count; ++i) {
    const kiln_buffer_info* buffer = &program->buffers[i];
    if (bytes_of(context, i) == 0) continue;
    if (start_of(context, i) == 0) {
      return kiln_fail(context, KILN_INVALID_ARGUMENT, "%s %u is null, or a span of the wrong size",
                       side_of(program, i), index_of(program, i));
    }
    if (buffer->must_alias && !is_in_place(context, i)) {
      return kiln_fail(context, KILN_MUST_ALIAS, "result %u must be at the address of argument %d",
                       index_of(program, i), buffer->alias);
    }
  }
  return KILN_OK;
}

// Shell sort: it needs no memory, and is quick when the order is close to the last call's.
static void sort_by_address(kiln_context* context, uint32_t count) {
  uint32_t* order = context->by_address;
  uint32_t gap = 1;
  while (gap < count / 9) gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3) {
    for (uint32_t i = gap; i < count; ++i) {
      const uint32_t buffer = order[i];
      uint32_t to = i;
      for (; to >= gap && start_of(context, order[to - gap]) > start_of(context, buffer);
           to -= gap) {
        order[to] = order[to - gap];
      }
      order[to] = buffer;
    }
  }
}

// Of the buffers seen so far, the one that ends last.
typedef struct reach {
  uintptr_t end;
  uint32_t buffer;
} reach;

// Arguments may overlap each other. An argument that is updated in place has the very bytes of its
// result, so it is left out.
static int check_overlaps(kiln_context* context, uint32_t count) {
  const kiln_program* program = context->program;
  bool* in_place = context->in_place;
  for (uint32_t i = program->argument_count; i < count; ++i) {
    const int32_t argument = program->buffers[i].alias;
    if (argument >= 0) in_place[argument] = is_in_place(context, i);
  }
  sort_by_address(context, count);
  reach any = {0}, written = {0};
  for (uint32_t i = 0; i < count; ++i) {
    const uint32_t buffer = context->by_address[i];
    const bool is_result = buffer >= program->argument_count;
    if (bytes_of(context, buffer) == 0 || (!is_result && in_place[buffer])) continue;
    const uintptr_t start = start_of(context, buffer);
    const reach other = is_result ? any : written;
    if (start < other.end) {
      return kiln_fail(context, KILN_BUFFERS_OVERLAP, "%s %u overlaps %s %u",
                       side_of(program, buffer), index_of(program, buffer),
                       side_of(program, other.buffer), index_of(program, other.buffer));
    }
    const reach own = {start + bytes_of(context, buffer), buffer};
    if (own.end > any.end) any = own;
    if (is_result) written = own;
  }
  return KILN_OK;
}

// Says whether anything changed.
static bool update(void** known, void* const* given, uint32_t count) {
  bool changed = false;
  for (uint32_t i = 0; i < count; ++i) {
    if (known[i] == given[i]) continue;
    known[i] = given[i];
    changed = true;
  }
  return changed;
}

// Reads the symbols' values, and checks them unless they are those that the buffers were checked
// for.
__attribute__((noinline)) static int bind_sizes(kiln_context* context, void* const* arguments) {
  const kiln_program* program = context->program;
  arguments += program->argument_count - program->symbol_count;
  for (uint32_t i = 0; i < program->symbol_count; ++i) {
    if (arguments[i] == NULL) {
      return kiln_fail(context, KILN_INVALID_ARGUMENT, "the size %s is null",
                       program->symbols[i].name);
    }
    const int32_t size = *(const int32_t*)arguments[i];
    if (size == context->sizes[i]) continue;
    context->sizes[i] = size;
    context->bound = false;
    kiln_trial_restart(&context->trial);
  }
  if (context->bound) return KILN_OK;
  const int status =
      kiln_program_check_sizes(program, context->sizes, context->error, sizeof context->error);
  if (status != KILN_OK) return status;
  for (uint32_t i = 0; i < program->argument_count + program->result_count; ++i)
    context->bytes[i] = kiln_bytes_at(program, i, context->sizes);
  return KILN_OK;
}

int kiln_bind(kiln_context* context, void* const* arguments, void* const* results) {
  const kiln_program* program = context->program;
  if ((arguments == NULL && program->argument_count != 0) ||
      (results == NULL && program->result_count != 0)) {
    return kiln_fail(context, KILN_INVALID_ARGUMENT, "the list of arguments or results is null");
  }
  void** known = context->allocations + KILN_FIRST_CALLER_BUFFER;
  if (update(known, arguments, program->argument_count)) context->bound = false;
  if (update(known + program->argument_count, results, program->result_count)) {
    context->bound = false;
  }
  if (context->sizes != NULL) {
    const int status = bind_sizes(context, arguments);
    if (status != KILN_OK) return status;
  }
  if (context->bound) return KILN_OK;

  const uint32_t count = program->argument_count + program->result_count;
  int status = check_each(context, count);
  if (status == KILN_OK) status = check_overlaps(context, count);
  if (status != KILN_OK) return status;
  kiln_resolve_addresses(context, 0, program->caller_address_count);
  context->bound = true;
  return KILN_OK;
}
