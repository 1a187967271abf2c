// Values that are held at their bounds, and the rules that compute with them.
#ifndef KILN_IR_PADDED_PADDED_H_
#define KILN_IR_PADDED_PADDED_H_

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/dims.h"
#include "kiln/formula.h"

namespace kiln::dynamic {

using formula::Apply;
using formula::Value;
using formula::Values;

// The run-time sizes, as s64 scalars, of the dimensions that may be short of their bounds. The
// dimensions of a tuple are numbered through all its leaves.
using Sizes = std::map<int64_t, Value>;

// What lies beyond the sizes is arbitrary.
struct Padded {
  Value value;
  Sizes sizes;

  bool is_short(int64_t d) const { return sizes.contains(d); }
  // Of an array's dimension, short or not.
  Value Size(int64_t d) const;
};

// The shape at its bounds.
Shape Static(const Shape& shape);
Value Index(Builder& builder, int64_t value);
// Any integers as s64, within 0 and `limit`, which is a scalar or has their dimensions.
Value ClampIndices(Value indices, Value limit);
// A size that is given for dimension `d` of `array`, as s64. Outside 0 and `bound` it fails the
// call, and is clamped for the ops that run before that.
Value CheckedSize(Value size, const HloInstruction& array, int64_t d, int64_t bound);

// Lowers the size of dimension `d` to `size`, or to that of dimension `from` of `other`.
void Shrink(Sizes& sizes, int64_t d, Value size);
void ShrinkTo(Sizes& sizes, int64_t d, const Sizes& other, int64_t from);
// The least size along each dimension.
Sizes CommonSizes(const std::vector<Padded>& arrays);
// Those along `dimensions`.
Sizes Only(const Sizes& sizes, const Dims& dimensions);
// Dimension i of the result has the size of dimension from[i].
Sizes Rearranged(const Sizes& sizes, const Dims& from);

// Whether each position in an array of `dims` is within `sizes`.
Value Within(Builder& builder, const Dims& dims, const Sizes& sizes);
// `x` with `fill` beyond `sizes`. `fill` is a scalar or has the dimensions of `x`.
Value Masked(Value x, const Sizes& sizes, Value fill);
Value Zeroed(Value x, const Sizes& sizes);
// `x`, with the promise that nothing depends on what lies beyond `sizes`. An op that might read
// anywhere needs that, or all of its operand is computed.
Value Cropped(Value x, const Sizes& sizes);
// Replaces dimension `d` of `x` by those of `indices`, which say where along it to read.
Value Take(Value x, int64_t d, Value indices);
// Deals out the elements within `from_sizes`, in row-major order, to those within `to_sizes`. Gives
// for each of the latter the offset of its element, and whether one was left for it.
std::pair<Value, Value> RepackedOffsets(Builder& builder, const Dims& from, const Sizes& from_sizes,
                                        const Dims& to, const Sizes& to_sizes);
// `limits` has a scalar for each component of the index vectors.
Value LimitOfEachIndex(const Values& limits, const Dims& dims, int64_t vector_dim);

// One op, and its operands at their bounds.
struct Site {
  Builder& builder;
  const HloInstruction& op;
  std::vector<Padded> operands;

  Values values() const;
  // The same op, with its shape at the bounds.
  Value Apply(const Values& new_operands) const;
  Value Apply() const { return Apply(values()); }
};

using Result = absl::StatusOr<Padded>;
// "OP is not supported with a dynamic `what`".
absl::Status Refuse(const Site& site, std::string_view what);

// For an op that has a short operand, takes no tuple and runs no computation on whole arrays.
Result ApplyRule(const Site& site);

// movement.cc
Result Elementwise(const Site& site);
Result SetDimensionSize(const Site& site);
Result BitcastConvert(const Site& site);
Result Broadcast(const Site& site);
Result Transpose(const Site& site);
Result Reverse(const Site& site);
Result Slice(const Site& site);
Result Pad(const Site& site);
Result Concatenate(const Site& site);
Result Reshape(const Site& site);
Result DynamicReshape(const Site& site);

// indexing.cc
Result DynamicSlice(const Site& site);
Result DynamicUpdateSlice(const Site& site);
Result Gather(const Site& site);
Result Scatter(const Site& site);

// combining.cc
Result Reduce(const Site& site);
Result ReduceWindow(const Site& site);
Result Dot(const Site& site);
Result Convolution(const Site& site);
Result SelectAndScatter(const Site& site);
// An op that treats each index of its leading dimensions alone. It works on the last `core_rank`.
Result Batched(const Site& site, int64_t core_rank);

// sorting.cc
Result Sort(const Site& site);
Result TopK(const Site& site);

// loops.cc
// Runs `step` on the state `count` times. Its trip has the type of `count`.
Values Repeat(Value count, const Values& initial,
              const std::function<Values(Value trip, const Values& state)>& step);
// `whole` is an op that treats each index of the first dimension in `sizes` alone. This does it for
// one run of those after another, up to the size, if that can save much.
Value InChunks(Value whole, const Sizes& sizes);

// For an op that gives one array, or a tuple of arrays that all have `sizes`.
Padded EachWith(Value result, const Sizes& sizes);

}  // namespace kiln::dynamic

#endif  // KILN_IR_PADDED_PADDED_H_
