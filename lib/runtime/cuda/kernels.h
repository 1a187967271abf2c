// The runtime's own kernels. Their parameters have 64 bits each, and `buffers` points at a thunk's
// entries in the table of addresses.
#ifndef KILN_RUNTIME_CUDA_KERNELS_H_
#define KILN_RUNTIME_CUDA_KERNELS_H_

#include "runtime/program.h"

#pragma GCC visibility push(hidden)

// The threads of a block that binds or copies.
enum { KILN_OWN_THREADS = 256 };
enum { KILN_BOUND_AT_ONCE = 256, KILN_COPIED_BY_THREAD = 16, KILN_MOST_CHECK_NUMBERS = 32 };

// How the calls since the last wait went. It is all zero while they go well.
typedef struct kiln_outcome {
  uint8_t stop;           // The cancel flag. A check that fails sets it too.
  uint64_t failed_check;  // One more than the index of its thunk.
  int64_t numbers[KILN_MOST_CHECK_NUMBERS];
} kiln_outcome;

static inline int64_t kiln_kept_numbers(const kiln_thunk* check) {
  return check->count < KILN_MOST_CHECK_NUMBERS ? check->count : KILN_MOST_CHECK_NUMBERS;
}

// kiln_bind(table, addresses, count, first, starts[KILN_BOUND_AT_ONCE])
//   A thread for each kiln_address works it out, if it is in the allocations from `first` on.
// kiln_copy(buffers, bytes)
//   Each thread copies KILN_COPIED_BY_THREAD bytes, at once if they are aligned.
// kiln_check(buffers, outcome, check, count)
//   One thread records a failure with `count` numbers, unless the call has stopped already.
extern const char kiln_cuda_plain_ptx[];

// kiln_choose(buffers, outcome, condition, branch, cases)
//   One thread sets a graph's condition to whether `branch` is chosen and the call goes on. The
//   buffer is an index among `cases`, or if there are none a pred that is true for branch 0.
// It stands apart because a driver without conditional nodes cannot load it.
extern const char kiln_cuda_conditional_ptx[];

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_CUDA_KERNELS_H_
