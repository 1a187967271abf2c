#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/builder.h"
#include "kiln/computation.h"
#include "passes/convolution_dims.h"
#include "passes/passes.h"

namespace kiln {
namespace {

// The permutation that moves one dimension to the end.
Dims WithLast(int64_t rank, int64_t dim) { return Join(Complement(rank, {dim}), Dims{dim}); }

// The attributes of the same op on operands that are transposed by `order`. Empty if it is not one
// that transposes can be carried through.
std::optional<Attrs> TransposedAttrs(const HloInstruction& op, const Dims& order) {
  const Dims positions = InversePermutation(order);
  switch (op.opcode()) {
    case Opcode::kBatchNormInference: {
      const auto& attrs = op.attrs<BatchNormAttrs>();
      return BatchNormAttrs{attrs.epsilon, positions[attrs.feature_index]};
    }
    case Opcode::kConcatenate:
      return IndexAttrs{positions[op.attrs<IndexAttrs>().index]};
    case Opcode::kPad:
      return PadAttrs{Pick(op.attrs<PadAttrs>().padding, order)};
    case Opcode::kReduceWindow:
    case Opcode::kSelectAndScatter:
      return WindowAttrs{Pick(op.attrs<WindowAttrs>().window, order)};
    case Opcode::kReverse:
      return DimsAttrs{Pick(positions, op.attrs<DimsAttrs>().dims)};
    case Opcode::kSlice: {
      const auto& [starts, limits, strides] = op.attrs<SliceAttrs>();
      return SliceAttrs{Pick(starts, order), Pick(limits, order), Pick(strides, order)};
    }
    default:
      return IsElementwise(op.opcode()) ? std::optional(op.attrs()) : std::nullopt;
  }
}

class Mover {
 public:
  explicit Mover(HloComputation& computation) : computation_(computation), b_(computation) {}

  absl::StatusOr<bool> Run() {
    bool changed = false;
    for (Op op : computation_.PostOrder()) {
      if (!op->shape().is_array()) continue;
      Op result = op->is(Opcode::kConvolution) ? Convolve(*op) : CarryThrough(*op);
      if (!b_.status().ok()) return At(*op, Internal("a rewrite failed: ", b_.status().message()));
      if (!result) continue;
      op->ReplaceAllUsesWith(result);
      changed = true;
    }
    if (changed) computation_.RemoveDeadInstructions();
    return changed;
  }

 private:
  static const Dims& PermutationOf(Op transpose) { return transpose->attrs<DimsAttrs>().dims; }

  Op Convolve(const HloInstruction& convolution) {
    ConvolutionAttrs attrs = convolution.attrs<ConvolutionAttrs>();
    Op input = convolution.operand(0), kernel = convolution.operand(1);
    if (carried_.contains(input)) {
      RenumberInput(attrs, PermutationOf(input));
      input = input->operand(0);
    }
    if (carried_.contains(kernel)) {
      RenumberKernel(attrs, PermutationOf(kernel));
      kernel = kernel->operand(0);
    }
    // The gradient of a kernel sums over the batch, which it calls the feature.
    const bool is_activation = attrs.input_batch < attrs.input_feature;
    const int64_t rank = convolution.shape().rank();
    if (is_activation && attrs.input_feature != rank - 1) {
      const Dims order = WithLast(rank, attrs.input_feature);
      input = b_.Transpose(input, order);
      RenumberInput(attrs, InversePermutation(order));
    }
    const Dims positions = InversePermutation(WithLast(rank, attrs.output_feature));
    RenumberOutput(attrs, positions);
    if (attrs == convolution.attrs<ConvolutionAttrs>()) return nullptr;
    Op result = Named(b_.Convolution(input, kernel, attrs, convolution.type()), convolution);
    if (IsIdentity(positions)) return result;
    return is_activation ? Carry(result, positions) : b_.Transpose(result, positions);
  }

  // op(transpose(x), y) => transpose(op(x, the inverse transpose of y)).
  Op CarryThrough(const HloInstruction& op) {
    Ops operands = op.operands();
    const auto carried =
        std::find_if(operands.begin(), operands.end(), [&](Op x) { return carried_.contains(x); });
    if (carried == operands.end()) return nullptr;
    const Dims positions = PermutationOf(*carried), order = InversePermutation(positions);
    std::optional<Attrs> attrs = TransposedAttrs(op, order);
    if (!attrs) return nullptr;
    for (Op& operand : operands) {
      if (operand->shape().rank() != std::ssize(order)) continue;
      const bool cancels = carried_.contains(operand) && PermutationOf(operand) == positions;
      operand = cancels ? operand->operand(0) : b_.Transpose(operand, order);
    }
    const Shape shape(op.type(), Pick(op.dims(), order));
    return Carry(Named(b_.Make(op.opcode(), shape, operands, *std::move(attrs), op.callees()), op),
                 positions);
  }

  Op Carry(Op channels_last, const Dims& positions) {
    return *carried_.insert(b_.Transpose(channels_last, positions)).first;
  }

  static Op Named(Op result, const HloInstruction& original) {
    if (!result) return nullptr;
    result->set_name(original.name());
    result->set_source(original.source());
    return result;
  }

  HloComputation& computation_;
  Builder b_;
  // The transposes that take a channels-last activation back to its old order.
  absl::flat_hash_set<Op> carried_;
};

}  // namespace

absl::StatusOr<bool> MoveChannelsLast(HloModule& module, const PassOptions&) {
  bool any_changed = false;
  for (HloComputation* computation : Computations(module)) {
    KILN_ASSIGN_OR_RETURN(bool changed, Mover(*computation).Run());
    any_changed |= changed;
  }
  return any_changed;
}

}  // namespace kiln
