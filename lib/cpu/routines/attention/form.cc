#include "cpu/routines/attention/form.h"

#include <algorithm>

#include "cpu/machine.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "ir/steps.h"

namespace kiln::cpu {

bool Attention::is_direct() const { return Product(rows) <= kMostDirectRows; }

int64_t Attention::MostChunks() const {
  // Shares can be rounded only once the whole sum is known.
  if (!is_direct() || rounds_shares()) return 1;
  const int64_t wanted = CeilDiv(kAttentionPieces, Product(groups));
  return std::max<int64_t>(std::min(wanted, key_count / kFewestKeysOfPiece) / 2 * 2, 1);
}

Shape Attention::SumsShape() const {
  const int64_t line = kCacheLineBytes / sizeof(float);
  return {ElementType::kF32,
          {MostChunks(), Product(groups), Product(rows), RoundUp(width + 2, line)}};
}

absl::StatusOr<Attention> FitAttention(const AttentionForm& form) {
  Attention attention = {form};
  for (int64_t size : {attention.depth, attention.width}) {
    if (size == 0 || size % kHeadAlignment != 0 || size > kWidestHead) {
      return Unimplemented("its heads are ", size, " wide, and not a multiple of ", kHeadAlignment,
                           " up to ", kWidestHead);
    }
  }
  if (attention.key_count < kFewestAttendedKeys)
    return Unimplemented("it has ", attention.key_count, " keys");
  // That takes a second sweep, which only a few rows can afford.
  if (attention.rounds_shares() && !attention.is_direct())
    return Unimplemented("it rounds the softmax of many queries");
  AffineContext context;
  const auto vector_of = [&](int64_t size) {
    return context.Variable(0, size / kHeadAlignment - 1) * kHeadAlignment +
           context.Lane(kHeadAlignment);
  };
  Index index = context.Variables(attention.root->dims());
  index[attention.width_dim] = vector_of(attention.width);
  const Accesses accesses = attention.AccessesAt(index, vector_of(attention.depth), context);
  if (!accesses.AreWholeVectors())
    return Unimplemented("the elements of a key or a value do not lie together");
  attention.is_narrow = std::ranges::all_of(accesses.places(), [](const Accesses::Place& place) {
    return place.at.lanes() == 1 || BitWidth(place.array->type()) < 32;
  });
  return attention;
}

std::optional<AttentionStep> ReadAttentionStep(const HloInstruction& op) {
  const std::string_view name = StepName(op);
  if (name != kAttend && name != kMerge) return std::nullopt;
  const HloComputation& work = *op.callee();
  const absl::StatusOr<AttentionForm> form = ReadAttentionForm(work);
  if (!form.ok()) return std::nullopt;
  absl::StatusOr<Attention> attention = FitAttention(*form);
  if (!attention.ok()) return std::nullopt;
  AttentionStep step = {*std::move(attention), EndedMask::Of(op, *form)};
  const Shape sums = step.attention.SumsShape();
  const int64_t arguments = std::ssize(work.parameters());
  std::vector<Shape> wanted, given;
  if (name == kMerge) wanted.push_back(sums);
  if (step.mask) wanted.push_back(step.mask->EndsShape());
  for (int64_t i = arguments; i < op.operand_count(); ++i) given.push_back(op.operand(i)->shape());
  const bool is_last = name == kMerge || step.attention.MostChunks() == 1;
  const bool fits = given == wanted && IsLastStep(op) == is_last &&
                    op.shape() == Shape::Tuple({is_last ? work.root()->shape() : sums});
  return fits ? std::optional(std::move(step)) : std::nullopt;
}

}  // namespace kiln::cpu
