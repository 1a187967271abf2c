// The typing rule of each op, and the checks that the rules share.
#ifndef KILN_IR_INFER_RULES_H_
#define KILN_IR_INFER_RULES_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/computation.h"

namespace kiln::infer {

// An op to check. Before its rule runs, it is known to have the right kind of attributes and the
// numbers of operands and callees that its opcode fixes, and all its shapes are within the limits.
struct OpView {
  Opcode opcode;
  const std::vector<HloInstruction*>& operands;
  const Attrs& any_attrs;
  const std::vector<HloComputation*>& callees;
  const Shape* declared;

  int64_t count() const { return std::ssize(operands); }
  const Shape& operand(int64_t i) const { return operands[i]->shape(); }
  std::vector<Shape> Operands(int64_t begin, int64_t end) const;
  template <typename T>
  const T& attrs() const {
    return std::get<T>(any_attrs);
  }
};

using Result = absl::StatusOr<Shape>;

// Part of an error message.
struct Text {
  Text(const char* text) : text(text) {}
  Text(std::string_view text) : text(text) {}
  Text(const std::string& text) : text(text) {}
  Text(int64_t number);
  Text(ElementType type);
  Text(const Shape& shape);
  Text(const Dims& dims);
  std::string text;
};
absl::Status Error(std::initializer_list<Text> parts);

#define KILN_REQUIRE(condition, ...)                              \
  do {                                                            \
    if (!(condition)) return ::kiln::infer::Error({__VA_ARGS__}); \
  } while (false)

inline Shape ScalarOf(ElementType type) { return Shape(type, {}); }
// One shape stands for itself, and any other number for a tuple.
Shape OneOrTuple(std::vector<Shape> shapes);

// In each of these, `what` is the subject of the message.
absl::Status CheckSame(std::string_view what, const Shape& found, const Shape& expected);
absl::Status CheckDimension(std::string_view what, int64_t dimension, int64_t rank);
// In range and distinct.
absl::Status CheckDimensions(std::string_view what, const Dims& dimensions, int64_t rank);
absl::Status CheckExtent(std::string_view what, int64_t value, int64_t least);
// Operands [begin, end) have equal dimensions.
absl::Status CheckSameDims(const OpView& op, int64_t begin, int64_t end);
absl::Status CheckParameters(const HloComputation& callee, const std::vector<Shape>& parameters);
absl::Status CheckSignature(const HloComputation& callee, const std::vector<Shape>& parameters,
                            const Shape& result);
// `callee` maps (accumulators..., elements...) to accumulators, scalars of the types of `arrays`.
absl::Status CheckCombiner(const HloComputation& callee, const std::vector<Shape>& arrays);

// The size after `size` elements are spread `step` apart and padded. It may be negative.
absl::StatusOr<int64_t> PaddedSize(int64_t size, int64_t step, int64_t low, int64_t high);
// How many positions the window takes along each dimension.
absl::StatusOr<Dims> WindowPositions(const Dims& dims, const Window& window);

// elementwise.cc
Result Elementwise(const OpView& op);

// movement.cc
Result Iota(const OpView& op);
Result Bitcast(const OpView& op);
Result BitcastConvert(const OpView& op);
Result Reshape(const OpView& op);
Result DynamicReshape(const OpView& op);
Result DimensionSize(const OpView& op);
Result Mask(const OpView& op);
Result Broadcast(const OpView& op);
Result Reverse(const OpView& op);
Result Shuffle(const OpView& op);
Result Transpose(const OpView& op);
Result Slice(const OpView& op);
Result Pad(const OpView& op);
Result Concatenate(const OpView& op);

// indexing.cc
Result DynamicSlice(const OpView& op);
Result DynamicUpdateSlice(const OpView& op);
Result Gather(const OpView& op);
Result Scatter(const OpView& op);

// contraction.cc
Result Dot(const OpView& op);
Result RaggedDot(const OpView& op);
Result ScaledDot(const OpView& op);
Result Convolution(const OpView& op);

// reduction.cc
Result Reduce(const OpView& op);
Result ReduceWindow(const OpView& op);
Result SelectAndScatter(const OpView& op);
Result Map(const OpView& op);
Result Scan(const OpView& op);
Result Sort(const OpView& op);
Result TopK(const OpView& op);

// numeric.cc
Result BatchNorm(const OpView& op);
Result Cholesky(const OpView& op);
Result TriangularSolve(const OpView& op);
Result Fft(const OpView& op);
Result Rng(const OpView& op);
Result RngBitGenerator(const OpView& op);

// control.cc
Result Constant(const OpView& op);
Result GetTupleElement(const OpView& op);
Result AddDependency(const OpView& op);
Result Call(const OpView& op);
Result Fusion(const OpView& op);
Result CustomCall(const OpView& op);
Result Conditional(const OpView& op);
Result While(const OpView& op);

// collective.cc
Result Collective(const OpView& op);
Result CollectiveStart(const OpView& op);
Result RaggedAllToAll(const OpView& op);
Result AsyncStart(const OpView& op);
Result Done(const OpView& op);

}  // namespace kiln::infer

#endif  // KILN_IR_INFER_RULES_H_
