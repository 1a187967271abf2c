#include "passes/masks.h"

#include <algorithm>
#include <limits>

#include "analysis/extents.h"
#include "passes/match.h"

namespace kiln {
namespace {

constexpr double kMasked = -1e9;
constexpr int kDeepestSearch = 12;

// Whether `x` is a product, scaled or capped, in which no other mask can hide.
bool IsUnmasked(Op x, int depth = 0) {
  if (x->is(Opcode::kDot)) return true;
  if (const std::optional<double> value = SplatValue(x)) return *value > kMasked;
  const bool passes_on = x->is(Opcode::kReshape) || x->is(Opcode::kTranspose) ||
                         (IsElementwise(x->opcode()) && !x->is(Opcode::kSelect));
  return passes_on && depth < kDeepestSearch &&
         std::ranges::all_of(x->operands(), [&](Op y) { return IsUnmasked(y, depth + 1); });
}

std::optional<Axis> Reshaped(Axis axis, Op other) {
  const int64_t size = axis.array->dims()[axis.dim], stride = Strides(axis.array->dims())[axis.dim];
  const std::optional<PeriodPlace> place = PlaceOfPeriod(size * stride, other->dims());
  if (!place || place->stride != stride || other->dims()[place->dim] != size) return std::nullopt;
  return Axis{other, place->dim};
}

std::optional<Axis> Among(Op array, const Dims& dims, int64_t dim) {
  const auto found = std::ranges::find(dims, dim);
  return found != dims.end() ? std::optional(Axis{array, found - dims.begin()}) : std::nullopt;
}

}  // namespace

Op SkipConverts(Op x) {
  while (x->is(Opcode::kConvert) && IsFloat(x->type()) && IsFloat(x->operand(0)->type()))
    x = x->operand(0);
  return x;
}

double MaskedAt(Op rest) {
  return IsUnmasked(rest) ? kMasked : -std::numeric_limits<double>::infinity();
}

std::optional<Axis> AxisBefore(Axis axis) {
  const Op x = axis.array;
  if (x->is(Opcode::kReshape)) return Reshaped(axis, x->operand(0));
  if (x->is(Opcode::kTranspose)) return Axis{x->operand(0), DimsOf(*x)[axis.dim]};
  if (!x->is(Opcode::kBroadcast)) return std::nullopt;
  const std::optional<Axis> before = Among(x->operand(0), DimsOf(*x), axis.dim);
  return before && before->array->dims()[before->dim] == x->dims()[axis.dim] ? before
                                                                             : std::nullopt;
}

Axis FirstAxis(Axis axis) {
  for (;;) {
    axis.array = SkipConverts(axis.array);
    const std::optional<Axis> before = AxisBefore(axis);
    if (!before) return axis;
    axis = *before;
  }
}

std::optional<Axis> AxisAfter(Axis axis, Op view) {
  if (view->is(Opcode::kReshape)) return Reshaped(axis, view);
  return view->is(Opcode::kTranspose) ? Among(view, DimsOf(*view), axis.dim) : std::nullopt;
}

}  // namespace kiln
