// The masks of attention, and the keys that they leave.
#ifndef KILN_PASSES_KEY_MASKS_H_
#define KILN_PASSES_KEY_MASKS_H_

#include <optional>
#include <tuple>

#include "kiln/formula.h"
#include "passes/masks.h"

namespace kiln {

// What drops keys from scores: a predicate, or a bias.
struct KeyMask {
  Axis axis;
  // Of a predicate: the value that keeps a key.
  std::optional<bool> keeps;
  double masked_at;
  auto Key() const { return std::tuple(axis.array->id(), axis.dim, keeps, masked_at); }
};

// The mask that is applied last to these scores, whose keys lie along the axis.
std::optional<KeyMask> MaskOf(Axis scores);

// For each row of the mask, one past the last key that it keeps; or all, if it keeps none.
formula::Value KeyEnds(Builder& b, const KeyMask& mask);

// `count`, or `all` where that is 0.
formula::Value OrAll(formula::Value count, int64_t all);
// The maximum along `dims`, of integers that are not negative.
formula::Value Largest(formula::Value counts, const Dims& dims);

}  // namespace kiln

#endif  // KILN_PASSES_KEY_MASKS_H_
