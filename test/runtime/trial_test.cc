#include <cstdint>

#include "gtest/gtest.h"

extern "C" {
#include "runtime/trial.h"
}

namespace kiln {
namespace {

// How many of `calls` calls, of ten jobs that take these times, run on one thread. Between the
// jobs, `serial` passes in all.
int CallsAlone(kiln_trial& trial, int calls, int64_t alone, int64_t shared, int64_t serial = 0) {
  int count = 0;
  for (int i = 0; i < calls; ++i) {
    count += trial.is_alone;
    if (!kiln_trial_times_call(&trial)) continue;
    const int64_t in_jobs = 10 * (trial.is_alone ? alone : shared);
    kiln_trial_report(&trial, serial + in_jobs, 10, kiln_trial_times_jobs(&trial) ? in_jobs : 0, 2);
  }
  return count;
}

TEST(Trial, FollowsWhicheverWayIsQuicker) {
  kiln_trial trial = {};
  EXPECT_LT(CallsAlone(trial, 10'000, 20'000, 10'000), 50);
  EXPECT_GT(CallsAlone(trial, 10'000, 10'000, 20'000), 8'500);
  EXPECT_LT(CallsAlone(trial, 10'000, 20'000, 10'000), 1'500);
}

TEST(Trial, ComparesNoCallsOfDifferentSizes) {
  kiln_trial trial = {};
  CallsAlone(trial, 100, 10'000, 20'000);
  for (int64_t work = 100'000; work > 0; work -= 1'000) {
    kiln_trial_restart(&trial);
    EXPECT_EQ(CallsAlone(trial, 3, 2 * work, work), 0);
  }
}

TEST(Trial, SerialKernelsDoNotMakeJobsLookLong) {
  kiln_trial trial = {};
  EXPECT_GT(CallsAlone(trial, 10'000, 20'000, 60'000, 2'000'000), 8'500);
}

TEST(Trial, NeverTakesThreadsFromLongJobs) {
  kiln_trial trial = {};
  EXPECT_EQ(CallsAlone(trial, 10'000, 400'000, 200'000), 0);
}

}  // namespace
}  // namespace kiln
