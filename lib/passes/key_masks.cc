#include "passes/key_masks.h"

#include <algorithm>
#include <cmath>

#include "passes/match.h"

namespace kiln {
namespace {

using enum Opcode;
using formula::Value;

// `choice` is a select of which one side is a score that drops a key.
std::optional<KeyMask> AsPredicate(Axis choice, const std::function<double(Op other)>& masked_at) {
  const Op x = choice.array;
  for (int side = 1; x->is(kSelect) && side <= 2; ++side) {
    if (SplatValue(x->operand(side)).value_or(0) <= masked_at(x->operand(3 - side)))
      return KeyMask{FirstAxis({x->operand(0), choice.dim}), side == 2, 0};
  }
  return std::nullopt;
}

}  // namespace

std::optional<KeyMask> MaskOf(Axis scores) {
  // A temperature moves the score at which a key counts as dropped.
  double scale = 1;
  if (const Op scaled = scores.array; scaled->is(kMultiply) || scaled->is(kDivide)) {
    const double factor = SplatValue(scaled->operand(1)).value_or(0);
    if (!(factor > 0) || std::isinf(factor)) return std::nullopt;
    scale = scaled->is(kMultiply) ? factor : 1 / factor;
    scores = FirstAxis({scaled->operand(0), scores.dim});
  }
  const auto limit_beside = [&](Op rest) { return MaskedAt(rest) / std::min(scale, 1.0); };
  const Op x = scores.array;
  if (x->is(kSelect)) return AsPredicate(scores, limit_beside);
  for (int64_t side : x->is(kAdd) ? Dims{0, 1} : x->is(kMultiplyAdd) ? Dims{2} : Dims{}) {
    const Axis bias = FirstAxis({x->operand(side), scores.dim});
    const double masked_at =
        side < 2 ? limit_beside(x->operand(1 - side))
                 : std::min(limit_beside(x->operand(0)), limit_beside(x->operand(1)));
    const auto beside_harmless = [&](Op other) {
      return SplatValue(other).value_or(masked_at) > masked_at ? masked_at : std::nan("");
    };
    if (const std::optional<KeyMask> choice = AsPredicate(bias, beside_harmless)) return choice;
    // A conversion on the way may not keep a score below the limit.
    if (bias.array->type() == x->type() && !bias.array->is(kBroadcast) &&
        bias.array->shape().element_count() < x->shape().element_count())
      return KeyMask{bias, std::nullopt, masked_at};
  }
  return std::nullopt;
}

Value KeyEnds(Builder& b, const KeyMask& mask) {
  const Value x = {&b, mask.axis.array};
  const int64_t keys = x.dims()[mask.axis.dim];
  const Value kept = !mask.keeps ? ~(x <= mask.masked_at) : *mask.keeps ? x : ~x;
  const Value ends = formula::Iota(b, Shape(formula::IndexType(keys), x.dims()), mask.axis.dim) + 1;
  return OrAll(Largest(Select(kept, ends, Like(ends, 0)), {mask.axis.dim}), keys);
}

Value OrAll(Value count, int64_t all) { return Select(count > 0, count, Like(count, all)); }

Value Largest(Value counts, const Dims& dims) {
  Builder& b = *counts.builder;
  const Op zero = b.Full(Shape(counts.type(), {}), 0);
  HloComputation* maximum = MakeCombiner(counts.op->parent().module(), kMaximum, counts.type());
  return counts.With(b.Reduce({counts.op}, {zero}, dims, maximum));
}

}  // namespace kiln
