// Copies between a dense array and one that has the strides of its bounds.
#ifndef KILN_RUNTIME_SPREAD_H_
#define KILN_RUNTIME_SPREAD_H_

#include <stdbool.h>
#include <stdint.h>

#include "runtime/program.h"

#pragma GCC visibility push(hidden)

enum { KILN_MOST_DIMENSIONS = 64 };

// Such a copy, as runs of bytes that follow each other in the dense array.
typedef struct kiln_runs {
  char *dense, *padded;
  bool compacts;
  int64_t bytes, count;  // Of one run, and of runs.
  int64_t tasks;
  // How the runs lie in the padded array, innermost first. There is at least one level.
  int64_t levels, counts[KILN_MOST_DIMENSIONS], strides[KILN_MOST_DIMENSIONS];
} kiln_runs;

// Plans a KILN_THUNK_SPREAD as one task. A size outside its bounds counts as the nearest inside.
void kiln_find_runs(const kiln_thunk* thunk, void* const* buffers, kiln_runs* runs);

// A kiln_kernel whose only buffer is a kiln_runs that is not empty.
void kiln_copy_runs(void* const* buffers, int64_t first_task, int64_t end_task, void* scratch);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_SPREAD_H_
