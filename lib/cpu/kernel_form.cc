#include "cpu/kernel_form.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "cpu/routines/attention/form.h"
#include "ir/dims.h"
#include "kiln/computation.h"
#include "passes/match.h"

namespace kiln::cpu {
namespace {

int64_t OffsetOf(const Dims& position, const HloInstruction& array) {
  return std::inner_product(position.begin(), position.end(), Strides(array.dims()).begin(),
                            int64_t{0});
}

// The first element of its first operand that a slice reads, or that a kernel's root updates at a
// known place.
std::optional<int64_t> Corner(const HloInstruction& op) {
  if (op.is(Opcode::kSlice)) return OffsetOf(op.attrs<SliceAttrs>().starts, *op.operand(0));
  if (!op.is(Opcode::kDynamicUpdateSlice)) return std::nullopt;
  Dims starts;
  for (int64_t d = 0; d < op.shape().rank(); ++d) {
    const std::optional<double> start = SplatValue(op.operand(2 + d));
    if (!start) return std::nullopt;
    const auto last = static_cast<double>(op.dims()[d] - op.operand(1)->dims()[d]);
    starts.push_back(static_cast<int64_t>(std::clamp(*start, 0.0, last)));
  }
  return OffsetOf(starts, op);
}

// Whether its callee says all that it reads of this operand.
bool ReadsThroughCallee(const HloInstruction& op, int64_t operand) {
  return op.is(Opcode::kFusion) ||
         (IsAttentionStep(op) && operand < std::ssize(op.callee()->parameters()));
}

// `array` is a parameter, or a reshape of one.
int64_t SkippedElements(const HloInstruction& array) {
  int64_t least = array.IsRoot() || array.uses().empty() ? 0 : array.shape().element_count();
  for (const auto& [user, operand] : array.uses()) {
    if (user->is(Opcode::kReshape)) {
      least = std::min(least, SkippedElements(*user));
    } else if (ReadsThroughCallee(*user, operand)) {
      least = std::min(least, SkippedElements(*user->callee()->parameter(operand)));
    } else {
      least = std::min(least, operand == 0 ? Corner(*user).value_or(0) : 0);
    }
  }
  return least;
}

}  // namespace

FusionAttrs CodeAttrs(FusionAttrs attrs) {
  attrs.in_place = attrs.may_overwrite = {};
  return attrs;
}

Dims SkippedBytes(const HloInstruction& fusion) {
  Dims bytes;
  for (const HloInstruction* parameter : fusion.callee()->parameters())
    bytes.push_back(SkippedElements(*parameter) * ByteWidth(parameter->type()));
  bytes.resize(bytes.size() + fusion.shape().Leaves().size());
  const HloInstruction& root = *fusion.callee()->root();
  if (root.is(Opcode::kDynamicUpdateSlice))
    bytes.back() = Corner(root).value_or(0) * ByteWidth(root.type());
  return bytes;
}

// Lists the ops of one computation, each after its operands.
class KernelForm::Describer {
 public:
  // `skipped` has the elements that are left out of each parameter, or of none.
  Describer(KernelForm& form, const HloComputation& computation, Dims skipped)
      : form_(form), skipped_(std::move(skipped)), positions_(computation.id_limit(), -1) {
    skipped_.resize(computation.parameters().size());
    form_.numbers_.push_back(std::ssize(skipped_));
    Add(*computation.root());
    form_.numbers_.push_back(kEnd);
  }

 private:
  static constexpr int64_t kEnd = -1;

  int64_t Skipped(const HloInstruction& op) const {
    if (op.is(Opcode::kReshape)) return Skipped(*op.operand(0));
    return op.is(Opcode::kParameter) ? skipped_[op.attrs<IndexAttrs>().index] : 0;
  }

  // The recursion is as deep as a kernel, whose size is capped.
  int64_t Add(const HloInstruction& op) {
    if (positions_[op.id()] >= 0) return positions_[op.id()];
    const std::optional<int64_t> corner = Corner(op);
    Dims numbers = {static_cast<int64_t>(op.opcode())}, skipped;
    for (const HloInstruction* operand : op.operands()) {
      if (corner && skipped.size() == 2) break;  // The corner stands for an update's starts.
      numbers.push_back(Add(*operand));
      skipped.push_back(corner || ReadsThroughCallee(op, std::ssize(skipped)) ? Skipped(*operand)
                                                                              : 0);
    }
    for (const Shape& leaf : op.shape().Leaves())
      numbers = Join(numbers, Dims{kEnd, static_cast<int64_t>(leaf.type())}, leaf.dims());
    if (corner) numbers = Join(numbers, Dims{kEnd, *corner - skipped[0]});
    form_.numbers_ = Join(std::move(form_.numbers_), numbers, Dims{kEnd});
    const auto* slice = op.attrs_if<SliceAttrs>();
    form_.attrs_.push_back(slice != nullptr ? SliceAttrs{.strides = slice->strides} : op.attrs());
    for (const HloComputation* callee : op.callees()) Describer(form_, *callee, skipped);
    return positions_[op.id()] = std::ssize(form_.attrs_);
  }

  KernelForm& form_;
  Dims skipped_, positions_;
};

KernelForm::KernelForm(const HloInstruction& fusion) {
  const FusionAttrs& attrs = fusion.attrs<FusionAttrs>();
  attrs_ = {CodeAttrs(attrs)};
  Dims skipped;
  for (const HloInstruction* parameter : fusion.callee()->parameters())
    skipped.push_back(SkippedElements(*parameter));
  // A room counts from the array's real start.
  if (!attrs.operand_rooms.empty()) numbers_ = skipped;
  Describer(*this, *fusion.callee(), skipped);
}

}  // namespace kiln::cpu
