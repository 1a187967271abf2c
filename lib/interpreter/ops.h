// The ops, by family. Each takes the sizes of its result from the operands that it is given, which
// along a dynamic dimension may be smaller than the instruction declares.
#ifndef KILN_INTERPRETER_OPS_H_
#define KILN_INTERPRETER_OPS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "interpreter/interpreter.h"

namespace kiln::interpreter {

// A computation on scalars, applied at each index of arrays of equal sizes.
struct ScalarFunction {
  std::function<Leaves(const Leaves&)> apply;
  // Set if the computation is just this associative and commutative op on its two parameters.
  std::optional<Opcode> plain_op;
};

// elementwise.cc. A scalar operand stands for every element.
Literal Elementwise(const HloInstruction& instruction, const Leaves& operands);
// An op with no attributes, whose result has the type of its operands.
Literal Arithmetic(Opcode opcode, const Leaves& operands);
Literal Select(const Leaves& operands);

// movement.cc
Literal Iota(const Shape& shape, int64_t dimension);
Literal Reshape(const Literal& x, const Dims& dims);
Literal Flatten(const Literal& x);
Literal BitcastConvert(const Literal& x, ElementType type);
Literal Broadcast(const Literal& x, const Dims& dims, const Dims& mapping = {});
Literal Transpose(const Literal& x, const Dims& permutation);
Literal Reverse(const Literal& x, const Dims& dimensions);
Literal Shuffle(Literal x, const ShuffleAttrs& attrs);
Literal Slice(const Literal& x, const SliceAttrs& attrs);
Literal Pad(const Literal& x, const Literal& value, const std::vector<Padding>& padding);
// `operands` are those of the op.
Literal Mask(const Leaves& operands, int64_t dimension);
// Cuts each dimension short, or extends it with zeros.
Literal Resize(const Literal& x, const Dims& dims);
Literal Concatenate(const Leaves& operands, int64_t dimension);

// indexing.cc. `starts` is a scalar for each dimension, or one vector.
Literal DynamicSlice(const Literal& x, const Leaves& starts, const Dims& sizes);
Literal DynamicUpdateSlice(Literal x, const Literal& update, const Leaves& starts);
Literal Gather(const Literal& x, const Literal& indices, const GatherAttrs& attrs);
Leaves Scatter(Leaves operands, const ScatterAttrs& attrs, const ScalarFunction& combine);

// reduction.cc. `operands` are the arrays and then their initial values.
Leaves Reduce(const Leaves& operands, const Dims& dimensions, const ScalarFunction& combine);
Leaves ReduceWindow(const Leaves& operands, const Window& window, const ScalarFunction& combine);
Literal SelectAndScatter(const Leaves& operands, const Window& window, const ScalarFunction& select,
                         const ScalarFunction& scatter);
Leaves BatchNorm(const HloInstruction& instruction, const Leaves& operands);

// sorting.cc. Every sort is stable.
Leaves Sort(const Leaves& operands, int64_t dimension, const ScalarFunction& less);
Leaves TopK(const Literal& x, const TopKAttrs& attrs);

// contraction.cc
Literal Dot(const Literal& lhs, const Literal& rhs, const DotAttrs& attrs, ElementType type);
Literal ScaledDot(const Leaves& operands, const DotAttrs& attrs, ElementType type);
Literal RaggedDot(const Leaves& operands, const RaggedDotAttrs& attrs, const Shape& shape);
Literal Convolution(const Literal& input, const Literal& kernel, const ConvolutionAttrs& attrs,
                    ElementType type);

// linear_algebra.cc
Literal Cholesky(const Literal& a, bool lower);
Literal TriangularSolve(const Literal& a, const Literal& b, const TriangularSolveAttrs& attrs);

// fft.cc
Literal Fft(const Literal& x, const FftAttrs& attrs, ElementType type);

// random.cc
Leaves RngBitGenerator(const Literal& state, const RngBitGeneratorAttrs& attrs, const Shape& bits);
Literal RngGetAndUpdateState(absl::uint128& state, int64_t delta);
Literal Rng(absl::uint128& state, const Leaves& operands, const RngAttrs& attrs,
            const Shape& shape);

// collectives.cc
Leaves Collective(const HloInstruction& instruction, Leaves operands);

// custom_call.cc. Only what passes the check can run.
absl::Status CheckCustomCall(const HloInstruction& call);
Leaves CustomCall(const HloInstruction& call, Leaves operands);
absl::Status RunCheck(const HloInstruction& check, const Leaves& operands);

// dynamic_shapes.cc
// Fails if the op is given a size that its bounds do not allow.
absl::Status CheckGivenSizes(const HloInstruction& instruction, const Leaves& operands);
// Brings operands with dynamic dimensions to sizes that the op accepts together.
void ReconcileSizes(const HloInstruction& instruction, Leaves& operands);
Dims BroadcastDims(const HloInstruction& broadcast, const Literal& x);
Literal ReshapeWithin(const Literal& x, const HloInstruction& reshape);
Literal SetDimensionSize(const HloInstruction& instruction, const Leaves& operands);
Literal DynamicReshape(const Leaves& operands, const Dims& bounds);

}  // namespace kiln::interpreter

#endif  // KILN_INTERPRETER_OPS_H_
