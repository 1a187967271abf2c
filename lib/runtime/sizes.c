#include "runtime/sizes.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

// Takes one expression from the front of `code`. The compiler has seen to it that nothing overflows
// while each size is from 0 to its bound, and has limited the depth.
static int64_t take_value(const int64_t** code, const int32_t* sizes) {
  const int64_t step = *(*code)++;
  if (step == KILN_SIZE_CONSTANT) return *(*code)++;
  if (step == KILN_SIZE_SYMBOL) return sizes[*(*code)++];
  const int64_t a = take_value(code, sizes);
  const int64_t b = take_value(code, sizes);
  switch (step) {
    case KILN_SIZE_ADD:
      return (int64_t)((uint64_t)a + (uint64_t)b);
    case KILN_SIZE_MULTIPLY:
      return (int64_t)((uint64_t)a * (uint64_t)b);
    case KILN_SIZE_FLOOR_DIVIDE:
      return b <= 1 ? a : a / b - (a % b < 0);
    case KILN_SIZE_MIN:
      return a < b ? a : b;
    default:
      return a > b ? a : b;
  }
}

static int64_t value_of(const kiln_size* size, const int32_t* sizes) {
  const int64_t* code = size->code;
  return take_value(&code, sizes);
}

static bool mentions(const kiln_size* size, int64_t symbol) {
  const int64_t* code = size->code;
  for (int64_t pending = 1; pending > 0; ++code) {
    const bool is_leaf = *code == KILN_SIZE_CONSTANT || *code == KILN_SIZE_SYMBOL;
    if (*code == KILN_SIZE_SYMBOL && code[1] == symbol) return true;
    pending += is_leaf ? -1 : 1;
    code += is_leaf;
  }
  return false;
}

// Null if the buffer has one shape.
static const kiln_size* dims_of(const kiln_program* program, size_t buffer) {
  return kiln_program_symbol_count(program) > 0 ? program->sized_buffers[buffer].dims : NULL;
}

// The room that is left for an error's text.
typedef struct message {
  char* end;
  size_t room;
} message;

__attribute__((format(printf, 2, 3))) static void say(message* to, const char* format, ...) {
  if (to->end == NULL || to->room == 0) return;
  va_list values;
  va_start(values, format);
  size_t length = vsnprintf(to->end, to->room, format, values);
  va_end(values);
  if (length >= to->room) length = to->room - 1;
  to->end += length;
  to->room -= length;
}

static void say_dimension(message* to, const kiln_program* program, uint32_t buffer, int64_t dim,
                          int64_t value) {
  const bool is_result = buffer >= program->argument_count;
  say(to, "dimension %" PRId64 " of %s %u (%.96s) is %" PRId64, dim,
      is_result ? "result" : "argument", is_result ? buffer - program->argument_count : buffer,
      program->buffers[buffer].name, value);
}

// Lists the symbols of `size`, all but `unknown`.
static void say_values(message* to, const kiln_program* program, const kiln_size* size,
                       const int32_t* sizes, int64_t unknown) {
  const char* before = ", where";
  for (uint32_t i = 0; i < program->symbol_count; ++i) {
    if (i == unknown || !mentions(size, i)) continue;
    say(to, "%s %s = %" PRId32, before, program->symbols[i].name, sizes[i]);
    before = " and";
  }
}

static bool check_range(message* to, const kiln_symbol_info* symbol, int64_t value) {
  if (value >= symbol->least && value <= symbol->most) return true;
  say(to, "the size %s is %" PRId64 ", but must be from %" PRId32 " to %" PRId32, symbol->name,
      value, symbol->least, symbol->most);
  return false;
}

static bool check_ranges(message* to, const kiln_program* program, const int32_t* sizes) {
  for (uint32_t i = 0; i < program->symbol_count; ++i) {
    if (!check_range(to, &program->symbols[i], sizes[i])) return false;
  }
  return true;
}

static bool check_conditions(message* to, const kiln_program* program, const int32_t* sizes) {
  for (uint32_t i = 0; i < program->condition_count; ++i) {
    const kiln_size* condition = &program->conditions[i];
    if (value_of(condition, sizes) >= 0) continue;
    say(to, "the sizes fail the condition %.256s >= 0", condition->text);
    say_values(to, program, condition, sizes, -1);
    return false;
  }
  return true;
}

// A module's conditions usually imply this, but no buffer's safety rests on them.
static bool check_bounds(message* to, const kiln_program* program, const int32_t* sizes) {
  for (uint32_t i = 0; i < program->argument_count + program->result_count; ++i) {
    const kiln_size* dims = dims_of(program, i);
    for (int64_t d = 0; dims != NULL && d < program->buffers[i].rank; ++d) {
      const int64_t value = value_of(&dims[d], sizes), bound = program->buffers[i].dims[d];
      if (value >= 0 && value <= bound) continue;
      say_dimension(to, program, i, d, value);
      say(to, ", but must be from 0 to %" PRId64 ": it is %.256s", bound, dims[d].text);
      say_values(to, program, &dims[d], sizes, -1);
      return false;
    }
  }
  return true;
}

// The arguments before the symbols' own.
static uint32_t array_count(const kiln_program* program) {
  return program->argument_count - kiln_program_symbol_count(program);
}

static bool check_dims(message* to, const kiln_program* program, const int64_t* const* given,
                       const int32_t* sizes) {
  for (uint32_t i = 0; i < array_count(program); ++i) {
    const kiln_size* dims = dims_of(program, i);
    for (int64_t d = 0; d < program->buffers[i].rank; ++d) {
      const bool varies = dims != NULL && dims[d].code[0] != KILN_SIZE_CONSTANT;
      const int64_t value = varies ? value_of(&dims[d], sizes) : program->buffers[i].dims[d];
      if (given[i][d] == value) continue;
      say_dimension(to, program, i, d, given[i][d]);
      if (varies) {
        say(to, ", but must be %.256s", dims[d].text);
        say_values(to, program, &dims[d], sizes, -1);
      } else {
        say(to, ", but must be %" PRId64, value);
      }
      return false;
    }
  }
  return true;
}

// The source's dimension is linear in its symbol, so two of its values give the line.
static bool solve(message* to, const kiln_program* program, const kiln_size_source* source,
                  const int64_t* const* given, int32_t* sizes) {
  const kiln_symbol_info* symbol = &program->symbols[source->symbol];
  if (source->argument < 0) {
    say(to, "no argument's shape tells the size %s", symbol->name);
    return false;
  }
  const kiln_size* dim = &dims_of(program, source->argument)[source->dimension];
  const int64_t value = given[source->argument][source->dimension];
  int32_t* size = &sizes[source->symbol];
  *size = symbol->least + 1;
  const int64_t next = value_of(dim, sizes);
  *size = symbol->least;
  const int64_t first = value_of(dim, sizes), slope = next - first;
  if (slope == 0) return true;  // As in b*s where b is 0: any size will do.

  const bool is_plausible = value > INT64_MIN / 2 && value < INT64_MAX / 2;
  const bool is_whole = is_plausible && (value - first) % slope == 0;
  const int64_t found = is_whole ? symbol->least + (value - first) / slope : -1;
  if (found >= symbol->least && found <= symbol->most) {
    *size = (int32_t)found;
    return true;
  }
  say_dimension(to, program, source->argument, source->dimension, value);
  if (is_whole) {
    say(to, ", so ");
    return check_range(to, symbol, found);
  }
  say(to, ", which is %.256s for no %s", dim->text, symbol->name);
  say_values(to, program, dim, sizes, source->symbol);
  return false;
}

size_t kiln_program_symbol_count(const kiln_program* program) {
  return program->version >= 3 ? program->symbol_count : 0;
}

const kiln_symbol_info* kiln_program_symbol(const kiln_program* program, size_t index) {
  return index < kiln_program_symbol_count(program) ? &program->symbols[index] : NULL;
}

const char* kiln_program_dim_text(const kiln_program* program, const kiln_buffer_info* buffer,
                                  size_t dimension) {
  const kiln_size* dims = dims_of(program, buffer - program->buffers);
  if (dims == NULL || dimension >= (size_t)buffer->rank) return NULL;
  return dims[dimension].code[0] == KILN_SIZE_CONSTANT ? NULL : dims[dimension].text;
}

int kiln_program_is_padded(const kiln_program* program, const kiln_buffer_info* buffer) {
  const size_t number = buffer - program->buffers;
  return dims_of(program, number) != NULL && program->sized_buffers[number].is_padded != 0;
}

int kiln_program_check_sizes(const kiln_program* program, const int32_t* sizes, char* error,
                             size_t error_bytes) {
  if (kiln_program_symbol_count(program) == 0) return KILN_OK;
  message to = {error, error_bytes};
  const bool fit = check_ranges(&to, program, sizes) && check_conditions(&to, program, sizes) &&
                   check_bounds(&to, program, sizes);
  return fit ? KILN_OK : KILN_CHECK_FAILED;
}

int kiln_match_sizes(const kiln_program* program, const int64_t* const* dims, const int32_t* sizes,
                     char* error, size_t error_bytes) {
  message to = {error, error_bytes};
  const int status = kiln_program_check_sizes(program, sizes, error, error_bytes);
  if (status != KILN_OK) return status;
  return check_dims(&to, program, dims, sizes) ? KILN_OK : KILN_CHECK_FAILED;
}

int kiln_program_find_sizes(const kiln_program* program, const int64_t* const* dims, int32_t* sizes,
                            char* error, size_t error_bytes) {
  message to = {error, error_bytes};
  for (size_t i = 0; i < kiln_program_symbol_count(program); ++i) {
    if (!solve(&to, program, &program->sources[i], dims, sizes)) return KILN_CHECK_FAILED;
  }
  return kiln_match_sizes(program, dims, sizes, error, error_bytes);
}

int64_t kiln_program_dims(const kiln_program* program, const kiln_buffer_info* buffer,
                          const int32_t* sizes, int64_t* dims) {
  const kiln_size* varying = dims_of(program, buffer - program->buffers);
  message unsaid = {NULL, 0};
  if (varying != NULL && !check_ranges(&unsaid, program, sizes)) return -1;
  const bool is_padded = kiln_program_is_padded(program, buffer);
  int64_t count = 1;
  for (int64_t d = 0; d < buffer->rank; ++d) {
    const int64_t value = varying != NULL ? value_of(&varying[d], sizes) : buffer->dims[d];
    if (value < 0 || value > buffer->dims[d]) return -1;
    if (dims != NULL) dims[d] = value;
    count *= is_padded ? buffer->dims[d] : value;
  }
  return count;
}

int64_t kiln_bytes_at(const kiln_program* program, uint32_t buffer, const int32_t* sizes) {
  const kiln_buffer_info* info = &program->buffers[buffer];
  const kiln_sized_buffer* sized = &program->sized_buffers[buffer];
  if (sized->dims == NULL || sized->is_padded) return info->bytes;
  int64_t bytes = sized->element_bytes;
  for (int64_t d = 0; d < info->rank; ++d) bytes *= value_of(&sized->dims[d], sizes);
  return bytes;
}
