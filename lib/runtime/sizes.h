// The sizes that each call chooses. Public functions in kiln/runtime.h do the rest.
#ifndef KILN_RUNTIME_SIZES_H_
#define KILN_RUNTIME_SIZES_H_

#include <stddef.h>
#include <stdint.h>

#include "runtime/program.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(hidden)

// The bytes that a buffer takes at `sizes`, which have passed kiln_program_check_sizes.
int64_t kiln_bytes_at(const kiln_program* program, uint32_t buffer, const int32_t* sizes);

// As kiln_program_find_sizes, for a caller that knows the sizes.
int kiln_match_sizes(const kiln_program* program, const int64_t* const* dims, const int32_t* sizes,
                     char* error, size_t error_bytes);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // KILN_RUNTIME_SIZES_H_
