// Decides how many threads a pool uses while they compete for CPUs, with other processes or with
// each other. A thread that loses its CPU in the middle of a task holds all the others up, for far
// longer than a kernel takes, so fewer threads are then quicker.
#ifndef KILN_RUNTIME_CONTENTION_H_
#define KILN_RUNTIME_CONTENTION_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// It starts as zeros. Times are in nanoseconds.
typedef struct kiln_contention {
  size_t resting;  // The threads to do without.
  int64_t updated, rest_end, rest_length;
  int64_t debt;  // Lost time that has not been forgiven yet.
} kiln_contention;

// Takes in the time that the pool's threads have lost since the last update.
__attribute__((visibility("hidden"))) void kiln_contention_update(kiln_contention* state,
                                                                  size_t threads, int64_t now,
                                                                  int64_t lost);

#ifdef __cplusplus
}
#endif

#endif  // KILN_RUNTIME_CONTENTION_H_
