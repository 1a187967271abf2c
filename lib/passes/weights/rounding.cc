#include "passes/weights/rounding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "analysis/thresholds.h"

namespace kiln {
namespace {

using Group = std::span<const float>;

struct Range {
  float least, most;
  float Nearest(float x) const {
    constexpr float kNoFraction = 0x1.8p23;
    return std::min(std::max(x, least), most) + kNoFraction - kNoFraction;
  }
};

// The scale under which the codes nearest to `group` lose least. Its largest element is 1, and the
// candidates put that near the most negative code, which has no positive twin.
float BestScale(Group group, Range range) {
  std::array<float, kScaleCandidates> factors, products = {}, squares = {};
  for (int i = 0; i < kScaleCandidates; ++i)
    factors[i] = range.least + kScaleSpread * (2.0f * i / (kScaleCandidates - 1) - 1);
  float mean_square = 0;
  for (float x : group) mean_square += x * x / static_cast<float>(group.size());
  for (float x : group) {
    // Large weights matter more than their share of the error.
    const float weight = std::sqrt(mean_square + x * x);
    for (int i = 0; i < kScaleCandidates; ++i) {
      const float code = range.Nearest(x * factors[i]);
      products[i] += weight * x * code;
      squares[i] += weight * code * code;
    }
  }
  int best = 0;
  const auto gain = [&](int i) { return products[i] * products[i] / squares[i]; };
  for (int i = 1; i < kScaleCandidates; ++i) best = gain(i) > gain(best) ? i : best;
  return products[best] / squares[best];
}

}  // namespace

Rounded RoundGroups(const Literal& groups, ElementType type, double largest) {
  const int64_t count = groups.shape().dim(0), length = groups.shape().dim(1);
  const int bits = BitWidth(type);
  const Range range = {-std::ldexp(1.0f, bits - 1), std::ldexp(1.0f, bits - 1) - 1};
  Rounded rounded = {Literal(groups.shape().WithType(type)),
                     Literal(Shape(ElementType::kBF16, {count}))};
  uint8_t* code = rounded.codes.mutable_data<uint8_t>().data();
  std::vector<float> unit(length);
  for (int64_t g = 0; g < count; ++g) {
    const Group group = groups.data<float>().subspan(g * length, length);
    const float peak = std::ranges::max(group, {}, [](float x) { return std::abs(x); });
    if (peak != 0) {
      std::ranges::transform(group, unit.begin(), [&](float x) { return x / peak; });
      const double most = largest / -range.least * (1 - 0x1p-7);  // It may be rounded up.
      rounded.scales.SetDouble(g, std::clamp(double{peak} * BestScale(unit, range), -most, most));
    }
    const auto scale = static_cast<float>(rounded.scales.GetDouble(g));
    for (float x : group) {
      const float nearest = scale != 0 ? range.Nearest(x / scale) : 0;
      *code++ = static_cast<int>(nearest) & ((1 << bits) - 1);
      const double error = x - nearest * scale;
      rounded.squares += double{x} * x;
      rounded.squared_error += error * error;
    }
  }
  return rounded;
}

}  // namespace kiln
