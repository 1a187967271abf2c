// A bitonic sort, each step of which compares the elements whose places differ in one bit. Every
// bit of a place is held by either the number of the vector or the number of the lane. A step on
// the former is a minimum and a maximum, so a lane's bit first trades with one of the vector's.
#include "cpu/routines/sort/network.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "ir/dims.h"

namespace kiln::cpu {
namespace {

int64_t Log2(size_t power) { return std::countr_zero(power); }

int64_t Find(std::span<const int64_t> values, int64_t value) {
  return std::ranges::find(values, value) - values.begin();
}

// The number that `held` bits make of `place`.
int64_t NumberOf(int64_t place, const Dims& held) {
  int64_t number = 0;
  for (size_t i = 0; i < held.size(); ++i) number |= (place >> held[i] & 1) << i;
  return number;
}

class Network {
 public:
  explicit Network(Values vectors) : vectors_(std::move(vectors)) {}

  Values Sort() {
    SortEachLane();
    const int64_t bits = Log2(vectors_.size() * lanes_);
    Dims steps;
    for (int64_t top = std::ssize(vector_bits_); top < bits; ++top) {
      for (int64_t bit = top; bit >= 0; --bit) steps.push_back(bit);
    }
    // In memory, the high bits are those of the vector.
    const Dims high = Sequence(Log2(lanes_), bits), needed = Join(steps, high);
    for (size_t i = 0; i < steps.size(); ++i) {
      Compare(Fetch(steps[i], std::span(needed).subspan(i)), i == 0 || steps[i - 1] == 0);
    }
    for (int64_t bit : high) Fetch(bit, high);

    Values sorted;
    for (int64_t i = 0; i < std::ssize(vectors_); ++i) {
      sorted.push_back(Permute(vectors_[NumberOf(i * lanes_, vector_bits_)],
                               [&](int64_t lane) { return NumberOf(lane, lane_bits_); }));
    }
    return sorted;
  }

 private:
  void Order(size_t low, size_t high, Value other) {
    vectors_[high] = Max(vectors_[low], other);
    vectors_[low] = Min(vectors_[low], other);
  }

  // Batcher's odd-even merges, which have fewer comparisons.
  void SortEachLane() {
    const size_t count = vectors_.size();
    for (size_t run = 1; run < count; run *= 2) {
      for (size_t distance = run; distance > 0; distance /= 2) {
        for (size_t i = distance % run; i + distance < count; ++i) {
          const bool is_low = (i - distance % run) / distance % 2 == 0;
          if (is_low && i / (2 * run) == (i + distance) / (2 * run))
            Order(i, i + distance, vectors_[i + distance]);
        }
      }
    }
  }

  Value Permute(Value a, const std::function<int64_t(int64_t lane)>& source, Value b = {}) const {
    Dims picks = Sequence(0, lanes_);
    for (int64_t& pick : picks) pick = source(pick);
    return IsIdentity(picks) ? a : Shuffle(a, b ? b : a, picks);
  }

  // Makes `bit` one of the vector's, for the one that is `needed` last, and says which it is.
  int64_t Fetch(int64_t bit, std::span<const int64_t> needed) {
    if (Contains(vector_bits_, bit)) return Find(vector_bits_, bit);
    const int64_t which =
        std::ranges::max_element(vector_bits_, {}, [&](int64_t b) { return Find(needed, b); }) -
        vector_bits_.begin();
    const int64_t in_lane = Find(lane_bits_, bit), flag = 1 << in_lane;
    std::swap(vector_bits_[which], lane_bits_[in_lane]);
    const Values before = vectors_;
    for (size_t i = 0; i < vectors_.size(); ++i) {
      const size_t low = i & ~(1 << which);
      const auto source = [&](int64_t lane) {
        return ((lane & flag) != 0 ? lanes_ : 0) + (i == low ? lane & ~flag : lane | flag);
      };
      vectors_[i] = Permute(before[low], source, before[low + (1 << which)]);
    }
    return which;
  }

  // The first step of a merge meets the upper run from its end.
  void Compare(int64_t which, bool starts_merge) {
    const int64_t mirrored = starts_merge ? (1 << vector_bits_[which]) - 1 : 0;
    const Values before = vectors_;
    for (size_t low = 0; low < vectors_.size(); ++low) {
      const size_t high = low | 1 << which;
      if (high == low) continue;
      Order(low, high, Permute(before[high ^ NumberOf(mirrored, vector_bits_)], [&](int64_t lane) {
              return lane ^ NumberOf(mirrored, lane_bits_);
            }));
    }
  }

  Values vectors_;
  int64_t lanes_ = vectors_[0].lanes();
  // Which bit of the place each bit of the two numbers holds.
  Dims vector_bits_ = Sequence(0, Log2(vectors_.size()));
  Dims lane_bits_ = Sequence(Log2(vectors_.size()), Log2(vectors_.size() * lanes_));
};

}  // namespace

Values SortLanes(Values vectors) { return Network(std::move(vectors)).Sort(); }

}  // namespace kiln::cpu
