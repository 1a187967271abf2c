// Builds a computation op by op, inferring each shape.
#ifndef KILN_BUILDER_H_
#define KILN_BUILDER_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kiln/computation.h"

namespace kiln {

// A value in the computation being built. An ill-formed op gives null, as does any op on null,
// and the builder keeps the first error, so callers check once, at the end.
using Op = HloInstruction*;
using Ops = std::vector<Op>;

class Builder {
 public:
  // Starts a new computation in `module`.
  Builder(HloModule& module, std::string_view name);
  // Adds to a computation that exists.
  explicit Builder(HloComputation& computation);

  const absl::Status& status() const { return status_; }
  absl::StatusOr<HloComputation*> Build(Op root);
  // `op` must not be null.
  static const Shape& ShapeOf(Op op);

  // Any op in ops.def whose shape follows from its operands, attributes and callees.
  Op Make(Opcode opcode, const Ops& operands, Attrs attrs = NoAttrs{},
          std::vector<HloComputation*> callees = {});
  // Any op at all, with `shape` checked as the verifier would. The functions below are short for
  // these two, and kiln/formula.h adds operators.
  Op Make(Opcode opcode, const Shape& shape, const Ops& operands, Attrs attrs = NoAttrs{},
          std::vector<HloComputation*> callees = {});

  // Parameters are numbered in the order they are added.
  Op Parameter(const Shape& shape, std::string_view name = "");
  Op Constant(const Literal& literal);
  // `value` in every element of `shape`.
  Op Full(const Shape& shape, double value);
  Op Iota(const Shape& shape, int64_t dimension);

  // Any elementwise op without attributes, by its HLO name, such as "tanh" or "shift-left".
  // Operands have equal dimensions: nothing broadcasts implicitly.
  Op Elementwise(std::string_view opcode, const Ops& operands);
  Op Add(Op a, Op b);
  Op Subtract(Op a, Op b);
  Op Multiply(Op a, Op b);
  Op Divide(Op a, Op b);
  Op Maximum(Op a, Op b);
  Op Minimum(Op a, Op b);
  Op Compare(Op a, Op b, CompareAttrs attrs);
  Op Select(Op predicate, Op on_true, Op on_false);
  Op Convert(Op x, ElementType type);
  Op BitcastConvert(Op x, ElementType type);

  // Dimension i of `x` becomes dimension mapping[i] of the result.
  Op Broadcast(Op x, const Dims& dims, const Dims& mapping);
  Op Reshape(Op x, const Dims& dims);
  // Dimension i of the result is dimension permutation[i] of `x`.
  Op Transpose(Op x, const Dims& permutation);
  Op Reverse(Op x, const Dims& dimensions);
  Op Slice(Op x, SliceAttrs attrs);
  Op Pad(Op x, Op value, std::vector<Padding> padding);
  Op Concatenate(const Ops& operands, int64_t dimension);
  Op DynamicSlice(Op x, const Ops& starts, const Dims& sizes);
  Op DynamicUpdateSlice(Op x, Op update, const Ops& starts);
  Op Gather(Op x, Op indices, GatherAttrs attrs);
  Op Scatter(const Ops& operands, Op indices, const Ops& updates, ScatterAttrs attrs,
             HloComputation* combine);

  // The result has the operands' type unless `type` is given.
  Op Dot(Op lhs, Op rhs, DotAttrs attrs, std::optional<ElementType> type = {});
  Op Convolution(Op input, Op kernel, ConvolutionAttrs attrs, std::optional<ElementType> type = {});
  Op Reduce(const Ops& operands, const Ops& inits, const Dims& dimensions, HloComputation* combine);
  Op ReduceWindow(const Ops& operands, const Ops& inits, Window window, HloComputation* combine);
  Op Sort(const Ops& operands, int64_t dimension, bool is_stable, HloComputation* less);
  Op TopK(Op x, int64_t k, bool largest = true);

  Op Tuple(const Ops& elements);
  Op GetTupleElement(Op tuple, int64_t index);
  Op Call(const Ops& operands, HloComputation* callee);
  Op While(Op initial, HloComputation* condition, HloComputation* body);
  // `selector` is a pred (true takes branch 0) or an s32 index. Each branch gets its own operand.
  Op Conditional(Op selector, const Ops& operands, const std::vector<HloComputation*>& branches);

 private:
  Op Fail(const absl::Status& status);
  Op Checked(Opcode opcode, const Shape* declared, const Ops& operands, Attrs attrs,
             std::vector<HloComputation*> callees);
  Op WithResultType(Op contraction, std::optional<ElementType> type);

  HloComputation* computation_;
  absl::Status status_;
};

// A computation that applies a binary op to two scalars, or null if the op does not take them.
HloComputation* MakeCombiner(HloModule& module, Opcode opcode, ElementType type);

}  // namespace kiln

#endif  // KILN_BUILDER_H_
