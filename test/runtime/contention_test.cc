#include "runtime/contention.h"

#include <algorithm>
#include <cstdint>

#include "gtest/gtest.h"

namespace kiln {
namespace {

// A pool beside processes that keep some CPUs busy, in simulated time.
class Contended {
 public:
  explicit Contended(size_t threads) : threads_(threads) {}

  // The mean number of threads that rest.
  double Run(int milliseconds, size_t busy_cpus) {
    constexpr int64_t kStep = 2'000'000;
    double sum = 0;
    for (int i = 0; i < milliseconds / 2; ++i) {
      // A thread that shares a CPU has it for half the time.
      const auto sharing = static_cast<int64_t>(busy_cpus - std::min(busy_cpus, state_.resting));
      kiln_contention_update(&state_, threads_, now_ += kStep, sharing * kStep / 2);
      EXPECT_LT(state_.resting, threads_);
      sum += static_cast<double>(state_.resting);
    }
    return 2 * sum / milliseconds;
  }

 private:
  size_t threads_;
  int64_t now_ = 0;
  kiln_contention state_ = {};
};

TEST(ContentionTest, AMomentsLossRestsNobody) {
  Contended pool(2);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(pool.Run(100, 0) + pool.Run(4, 1), 0);
}

TEST(ContentionTest, AThreadRestsForAsLongAsACpuIsBusy) {
  Contended pool(2);
  EXPECT_GT(pool.Run(2000, 1), 0.9);
  pool.Run(300, 0);
  EXPECT_EQ(pool.Run(1000, 0), 0);
}

TEST(ContentionTest, AboutAsManyRestAsCpusAreBusy) {
  EXPECT_NEAR(Contended(64).Run(2000, 1), 1, 0.1);
  EXPECT_NEAR(Contended(64).Run(2000, 32), 32, 3);
  EXPECT_NEAR(Contended(4).Run(2000, 9), 3, 0.3);
}

}  // namespace
}  // namespace kiln
