// Working on weights at compile time, after constant folding has had its turn.
#ifndef KILN_PASSES_WEIGHTS_KNOWN_H_
#define KILN_PASSES_WEIGHTS_KNOWN_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/builder.h"

namespace kiln {

// A value that a few ops make from constants, or from the layer that a loop takes from stacks of
// them.
class KnownValue {
 public:
  static std::optional<KnownValue> Of(Op value);

  // It and all that it is made from, operands first. A layer's number is not among them.
  const Ops& ops() const { return ops_; }
  int64_t layers() const { return layers_; }
  int64_t ConstantBytes() const;
  absl::StatusOr<Literal> At(int64_t layer) const;

  // Adds the constant that has one of `values` for each layer, and gives the loop's own.
  Op Store(Builder& b, const std::vector<Literal>& values) const;

 private:
  bool Add(Op op, int depth);

  Ops ops_;
  // The start of its slices, if a loop takes layers.
  Op layer_ = nullptr;
  int64_t layers_ = 1;
};

// Replaces a known value that nothing uses yet by a constant, or by a layer of one. It leaves any
// other as it is.
absl::StatusOr<Op> Precompute(Builder& b, Op value);

}  // namespace kiln

#endif  // KILN_PASSES_WEIGHTS_KNOWN_H_
