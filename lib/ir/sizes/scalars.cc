#include "ir/sizes/scalars.h"

#include <algorithm>
#include <limits>

#include "ir/dims.h"
#include "ir/sizes/limits.h"
#include "ir/status.h"

namespace kiln {
namespace {

using enum Opcode;
using formula::Value;

constexpr int kDeepestSearch = 200;

bool IsCountable(ElementType type) {
  return type == ElementType::kPred || (IsInteger(type) && type != ElementType::kU64);
}

Size::Range RangeOf(ElementType type) {
  if (type == ElementType::kPred) return {0, 1};
  const int bits = std::min(BitWidth(type) - (IsSigned(type) ? 1 : 0), 62);
  return {IsSigned(type) ? -(int64_t{1} << bits) : 0, (int64_t{1} << bits) - 1};
}

// Truth is 1 or 0.
Size IsLess(const Size& a, const Size& b) { return Min(Max(b - a, 0), 1); }
Size Differ(const Size& a, const Size& b) { return IsLess(a, b) + IsLess(b, a); }
Size Sign(const Size& a) { return Min(Max(a, -1), 1); }

Size Compared(Comparison direction, const Size& a, const Size& b) {
  // clang-format off
  switch (direction) {
    case Comparison::kEq: return 1 - Differ(a, b);
    case Comparison::kNe: return Differ(a, b);
    case Comparison::kLt: return IsLess(a, b);
    case Comparison::kLe: return IsLess(a, b + 1);
    case Comparison::kGt: return IsLess(b, a);
    case Comparison::kGe: return IsLess(b, a + 1);
  }
  // clang-format on
  KILN_UNREACHABLE();
}

// Toward zero.
Size Quotient(const Size& a, const Size& b) {
  return FloorDiv(Max(a, 0), b) - FloorDiv(Max(0 - a, 0), b);
}

bool IsNumber(Op x, int64_t number) {
  return x->is(kConstant) && x->dims().empty() &&
         x->attrs<ConstantAttrs>().literal.GetInteger(0) == number;
}

bool Is(Op x, Opcode opcode, const Ops& operands) {
  return x->is(opcode) && x->operands() == operands;
}

// The left side, if `x` is such a comparison with zero.
Op AgainstZero(Op x, Comparison direction) {
  const bool is_such = x->attrs() == Attrs(CompareAttrs{direction}) && IsNumber(x->operand(1), 0);
  return is_such ? x->operand(0) : nullptr;
}

// The divide or remainder that `x` corrects where signs differ, so that it rounds down.
Op FlooredDivision(Op x) {
  if (!x->is(kSelect) || !x->operand(0)->is(kAnd)) return nullptr;
  const Op signs = x->operand(0)->operand(0), corrected = x->operand(1), plain = x->operand(2);
  const Op rest = AgainstZero(x->operand(0)->operand(1), Comparison::kNe);
  if (rest == nullptr || !rest->is(kRemainder) ||
      signs->attrs() != Attrs(CompareAttrs{Comparison::kNe}))
    return nullptr;
  const Op a = rest->operand(0), b = rest->operand(1);
  const bool is_floored =
      plain == rest ? Is(corrected, kAdd, {rest, b}) &&
                          AgainstZero(signs->operand(0), Comparison::kLt) == rest &&
                          AgainstZero(signs->operand(1), Comparison::kLt) == b
                    : Is(plain, kDivide, {a, b}) && corrected->is(kSubtract) &&
                          corrected->operand(0) == plain && IsNumber(corrected->operand(1), 1) &&
                          Is(signs->operand(0), kSign, {a}) && Is(signs->operand(1), kSign, {b});
  return is_floored ? plain : nullptr;
}

Dims PositionOf(int64_t element, const Dims& dims) {
  Dims position = Strides(dims);
  for (size_t d = 0; d < dims.size(); ++d) position[d] = element / position[d] % dims[d];
  return position;
}

// Where an op that moves data has an element from.
std::optional<std::pair<Op, int64_t>> Origin(Op x, int64_t element) {
  if (x->is(kReshape) || x->is(kCopy)) return std::pair(x->operand(0), element);
  if (!x->is(kBroadcast) && !x->is(kSlice) && !x->is(kConcatenate)) return std::nullopt;
  Dims at = PositionOf(element, x->dims());
  auto from = x->operands().begin();
  if (const auto* broadcast = x->attrs_if<DimsAttrs>()) {
    at = Pick(at, broadcast->dims);
  } else if (const auto* slice = x->attrs_if<SliceAttrs>()) {
    for (size_t d = 0; d < at.size(); ++d) at[d] = slice->starts[d] + at[d] * slice->strides[d];
  } else {
    const int64_t d = x->attrs<IndexAttrs>().index;
    for (; at[d] >= (*from)->dims()[d]; ++from) at[d] -= (*from)->dims()[d];
  }
  int64_t offset = 0;
  for (size_t d = 0; d < at.size(); ++d)
    offset = offset * (*from)->dims()[d] + at[d] % (*from)->dims()[d];
  return std::pair(*from, offset);
}

}  // namespace

void SizeScalars::Bind(const Size& symbol, Op scalar) {
  sizes_[{scalar, 0}] = symbol;
  sources_[symbol.ToString()] = {scalar, 0};
}

void SizeScalars::BindParameters(const HloComputation& computation) {
  if (&computation != computation.module().entry()) return;
  auto parameter = computation.parameters().rbegin();
  const std::vector<Size>& symbols = computation.module().symbolic_shapes().symbols;
  for (auto symbol = symbols.rbegin(); symbol != symbols.rend(); ++symbol)
    Bind(*symbol, *parameter++);
}

Size SizeScalars::Of(Op x, int64_t element, int depth) {
  if (const auto known = sizes_.find({x, element}); known != sizes_.end()) return known->second;
  const Size::Range allowed = RangeOf(x->type());
  std::optional<Size> size = depth < kDeepestSearch ? Follow(x, element, depth + 1) : std::nullopt;
  if (size && IsManageable(*size) && size->range().least >= allowed.least &&
      size->range().most <= allowed.most) {
    return sizes_[{x, element}] = *size;
  }
  const std::string name = Concat("%", x->id(), ".", element);
  sources_[name] = {x, element};
  // One side of a clamp.
  const bool is_limited = size && (x->is(kMinimum) || x->is(kMaximum));
  return sizes_[{x, element}] = Size::Symbol(name, is_limited ? size->range() : allowed);
}

std::optional<Size> SizeScalars::Follow(Op x, int64_t element, int depth) {
  if (x->is(kConstant)) return x->attrs<ConstantAttrs>().literal.GetInteger(element);
  if (const auto origin = Origin(x, element)) return Of(origin->first, origin->second, depth);
  if (!IsElementwise(x->opcode())) return std::nullopt;
  const Op floored = FlooredDivision(x);
  std::vector<Size> in;
  for (Op operand : (floored ? floored : x)->operands()) {
    if (!IsCountable(operand->type())) return std::nullopt;
    in.push_back(Of(operand, operand->dims().empty() ? 0 : element, depth));
  }
  if (x->is(kMinimum)) return Min(in[0], in[1]);
  if (x->is(kMaximum)) return Max(in[0], in[1]);
  if (x->is(kClamp)) return Min(Max(in[1], in[0]), in[2]);
  if (!std::ranges::all_of(in, IsManageable)) return std::nullopt;

  const auto may_divide = [&](const Size& divisor) {
    return divisor.range().least >= least_divisor_;
  };
  if (floored && !may_divide(in[1])) return std::nullopt;
  if (floored) {
    const Size quotient = FloorDiv(in[0], in[1]);
    return floored->is(kDivide) ? quotient : in[0] - quotient * in[1];
  }
  const bool is_truth = x->type() == ElementType::kPred;
  const auto only = [](bool applies, const Size& size) {
    return applies ? std::optional(size) : std::nullopt;
  };
  switch (x->opcode()) {
    case kConvert:
      return is_truth ? Differ(in[0], 0) : in[0];
    case kAdd:
      return in[0] + in[1];
    case kSubtract:
      return in[0] - in[1];
    case kMultiply:
      return in[0] * in[1];
    case kNegate:
      return 0 - in[0];
    case kSign:
      return Sign(in[0]);
    case kCompare:
      return Compared(x->attrs<CompareAttrs>().direction, in[0], in[1]);
    case kAnd:
      return only(is_truth, in[0] * in[1]);
    case kOr:
      return only(is_truth, Max(in[0], in[1]));
    case kNot:
      return only(is_truth, 1 - in[0]);
    case kSelect: {
      // The guard before a division.
      const bool is_at_least_one =
          in[1] == 1 && in[2].range().least >= 0 && in[0] == 1 - Differ(in[2], 0);
      return is_at_least_one ? Max(in[2], 1) : in[2] + in[0] * (in[1] - in[2]);
    }
    case kDivide:
      return only(may_divide(in[1]), Quotient(in[0], in[1]));
    case kRemainder:
      return only(may_divide(in[1]), in[0] - Quotient(in[0], in[1]) * in[1]);
    default:
      return std::nullopt;
  }
}

Value SizeScalars::EmitSymbol(const std::string& name) {
  const auto [source, element] = sources_.at(name);
  Value value = {&builder_, source};
  if (value.rank() > 0)
    value = SliceAt(Reshape(value, {value.shape().element_count()}), 0, element);
  return Convert(value, ElementType::kS64);
}

Value SizeScalars::Emit(const Size& size) {
  if (const auto known = emitted_.find(size); known != emitted_.end()) return known->second;
  const auto constant = [&](int64_t number) -> Value {
    return {&builder_, builder_.Constant(Literal::CopyOf(Shape(ElementType::kS64, {}), &number))};
  };
  const auto apply = [](Size::Operation operation, Value a, Value b) {
    if (operation == Size::Operation::kAdd) return a + b;
    if (operation == Size::Operation::kMultiply) return a * b;
    if (operation == Size::Operation::kMin) return Min(a, b);
    if (operation == Size::Operation::kMax) return Max(a, b);
    b = Max(b, 1);
    return Select(a < 0, a - b + 1, a) / b;
  };
  const Value value =
      size.Fold<Value>(constant, std::bind_front(&SizeScalars::EmitSymbol, this), apply);
  if (value.op != nullptr) sizes_[{value.op, 0}] = size;
  return emitted_[size] = value;
}

}  // namespace kiln
