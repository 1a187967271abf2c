#include "runtime/trial.h"

enum {
  // The first calls of the other way fill its caches or wake its workers.
  USUAL_CALLS = 4,
  OTHER_CALLS = 4,
  // Above this much work in a job, threads always gain.
  MOST_JOB_NANOSECONDS = 200000,
  // Each trial that changes nothing makes the pause longer. It ends up in proportion to what the
  // other way loses, so that trials take under 1% of the time.
  SHORTEST_PAUSE = 16,
  PAUSE_GROWTH = 4,
  LONGEST_PAUSE = 512,
};

static void finish(kiln_trial* trial, bool is_alone, int64_t pause) {
  *trial = (kiln_trial){.is_alone = is_alone, .pause = (uint32_t)pause};
}

void kiln_trial_restart(kiln_trial* trial) { finish(trial, false, SHORTEST_PAUSE); }

static int64_t least(int64_t a, int64_t b) { return a != 0 && a < b ? a : b; }

// One call of several, so that reading the clock does not count against the threads.
bool kiln_trial_times_jobs(const kiln_trial* trial) {
  return !trial->is_alone && trial->calls - trial->pause == USUAL_CALLS;
}

void kiln_trial_report(kiln_trial* trial, int64_t nanoseconds, int64_t jobs, int64_t in_jobs,
                       size_t threads) {
  const uint32_t timed = trial->calls - trial->pause;
  const int64_t each = jobs > 0 ? nanoseconds / jobs + 1 : INT32_MAX;
  if (timed <= USUAL_CALLS) {
    trial->usual = least(trial->usual, each);
    if (timed < USUAL_CALLS) return;
    const int64_t job = jobs > 0 ? least(trial->usual, in_jobs / jobs) : each;
    if (!trial->is_alone && job * (int64_t)threads > MOST_JOB_NANOSECONDS) {
      finish(trial, false, LONGEST_PAUSE);
    } else {
      trial->is_alone = !trial->is_alone;
    }
    return;
  }
  trial->other = least(trial->other, each);
  // One thread is ready at its second call, and a clear loss then ends the trial.
  const bool has_lost =
      trial->is_alone && timed > USUAL_CALLS + 1 && 2 * trial->other > 3 * trial->usual;
  if (timed < USUAL_CALLS + OTHER_CALLS && !has_lost) return;
  if (32 * trial->other < 31 * trial->usual) {
    finish(trial, trial->is_alone, SHORTEST_PAUSE);
    return;
  }
  const int64_t longest =
      LONGEST_PAUSE * least(trial->other / trial->usual, (int64_t)threads) + SHORTEST_PAUSE;
  finish(trial, !trial->is_alone,
         least(PAUSE_GROWTH * (int64_t)trial->pause + SHORTEST_PAUSE, longest));
}
