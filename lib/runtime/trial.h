// Whether a context's calls are quicker on one thread. Short jobs may lose more by moving their
// data between cores than they gain, and how much depends on where the system has put the threads.
// So now and then a few calls are timed the other way. Results are the same either way.
#ifndef KILN_RUNTIME_TRIAL_H_
#define KILN_RUNTIME_TRIAL_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

// All zeros before the first call.
typedef struct kiln_trial {
  // How the next call is to run.
  bool is_alone;
  // Calls since the last trial, and how many come before the next one.
  uint32_t calls, pause;
  // The least time for a job, the usual way and the other way.
  int64_t usual, other;
} kiln_trial;

// Counts a call that is about to start, and says whether it is to be timed and reported.
static inline bool kiln_trial_times_call(kiln_trial* trial) {
  return ++trial->calls > trial->pause;
}

// Forgets what was timed, when calls start to do another amount of work.
void kiln_trial_restart(kiln_trial* trial);

// Whether the jobs of such a call are to be timed too.
bool kiln_trial_times_jobs(const kiln_trial* trial);

// `jobs` is how many of its kernels had several tasks, and `in_jobs` their part of the time.
void kiln_trial_report(kiln_trial* trial, int64_t nanoseconds, int64_t jobs, int64_t in_jobs,
                       size_t threads);

#pragma GCC visibility pop

#endif  // KILN_RUNTIME_TRIAL_H_
