#include "formats/demands.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>

#include "absl/strings/ascii.h"
#include "formats/names.h"
#include "ir/float_format.h"
#include "ir/status.h"

namespace kiln {
namespace {

using namespace formula;
using enum ElementType;

// No real function of any type is further than this from the exact result.
constexpr double kPlainUlps = 4;

// A weak order is the total one, but with equal zeros and one NaN, which comes last.
absl::StatusOr<Value> InOrder(std::string_view order, Values operands, CompareAttrs attrs) {
  if (order != "PARTIAL" && order != "WEAK" && order != "TOTAL")
    return Unimplemented("unknown order ", Excerpt(order));
  if (order == "PARTIAL" || !IsFloat(operands[0].type()))
    return Apply(Opcode::kCompare, operands, attrs);
  if (order == "WEAK") {
    for (Value& x : operands) {
      x = Convert(x, AtLeastF32(x.type()));
      x = Select(Differ(x, x), Like(x, std::numeric_limits<double>::quiet_NaN()),
                 Select(Equal(x, 0), Like(x, 0), x));
    }
  }
  attrs.total_order = true;
  return Apply(Opcode::kCompare, operands, attrs);
}

struct Algorithm {
  std::string_view name;
  // What the factors are rounded to, and the type of the sums.
  ElementType factors, sums;
  // If not 0, the factors keep only so many bits of mantissa.
  int mantissa_bits = 0;
};

// One that splits each factor into several parts is after the accuracy of f32, and gets it.
constexpr Algorithm kAlgorithms[] = {
    {"dot_any_f8_any_f8_f32", kF32, kF32}, {"dot_any_f8_any_f8_f32_fast_accum", kF32, kF32},
    {"dot_bf16_bf16_bf16", kBF16, kBF16},  {"dot_bf16_bf16_f32", kBF16, kF32},
    {"dot_bf16_bf16_f32_x3", kF32, kF32},  {"dot_bf16_bf16_f32_x6", kF32, kF32},
    {"dot_bf16_bf16_f32_x9", kF32, kF32},  {"dot_bf16_bf16_fp8x3", kBF16, kF32},
    {"dot_bf16_bf16_fp8x4", kBF16, kF32},  {"dot_f16_f16_f16", kF16, kF16},
    {"dot_f16_f16_f32", kF16, kF32},       {"dot_f32_f32_f32", kF32, kF32},
    {"dot_f64_f64_f64", kF64, kF64},       {"dot_tf32_tf32_f32", kF32, kF32, 10},
    {"dot_tf32_tf32_f32_x3", kF32, kF32},
};

absl::StatusOr<Value> ByAlgorithm(std::string_view name, Opcode opcode, Values operands,
                                  const Attrs& attrs, const Shape& result) {
  const Algorithm* algorithm = std::ranges::find(kAlgorithms, name, &Algorithm::name);
  if (algorithm == std::end(kAlgorithms)) return Unimplemented("unknown algorithm ", Excerpt(name));
  if ((opcode != Opcode::kDot && opcode != Opcode::kConvolution && opcode != Opcode::kRaggedDot) ||
      IsComplex(operands[0].type()) || IsComplex(operands[1].type())) {
    return Unimplemented("the algorithm ", name, " is only for a real dot or convolution");
  }
  for (int side : {0, 1}) {
    Value& x = operands[side];
    x = Convert(x, algorithm->factors);
    if (algorithm->mantissa_bits == 0) continue;
    x = Apply(Opcode::kReducePrecision, {x},
              ReducePrecisionAttrs{FormatOf(kF32).exponent_bits, algorithm->mantissa_bits});
  }
  const Op sums =
      operands[0].builder->Make(opcode, result.WithType(algorithm->sums), OpsOf(operands), attrs);
  return Convert(operands[0].With(sums), result.type());
}

// In the last place of `type`. An absolute error counts only for a function that stays within 1.
double UlpsAllowed(const Tolerance& tolerance, Opcode opcode, ElementType type) {
  const bool is_bounded =
      !IsComplex(type) && (opcode == Opcode::kSin || opcode == Opcode::kCos ||
                           opcode == Opcode::kTanh || opcode == Opcode::kLogistic);
  const double share = std::max(tolerance.relative, is_bounded ? tolerance.absolute : 0);
  return std::max(tolerance.ulps, std::ldexp(share, FormatOf(RealType(type)).mantissa_bits));
}

// Computing in the widest type is the best that Kiln can do, and is within 1 ULP of a narrower one.
absl::StatusOr<Value> Accurately(const Demands& demands, Opcode opcode, const Values& operands) {
  const ElementType type = operands[0].type(), widest = IsComplex(type) ? kC128 : kF64;
  if (!IsExpensive(opcode) || operands.size() != 1)
    return Unimplemented("result_accuracy is only for a function of one operand");
  if (demands.tolerance) {
    const double allowed = UlpsAllowed(*demands.tolerance, opcode, type);
    const double plain = opcode == Opcode::kSqrt ? 1 : kPlainUlps;
    if (allowed >= plain && !IsComplex(type)) return Apply(opcode, operands);
    if (type == kC128) return Unimplemented("result_accuracy has a tolerance, for c128");
    if (!(allowed >= 1) || type == kF64) {
      return Unimplemented("result_accuracy allows ", allowed, " ULP, and Kiln promises ",
                           type == kF64 ? plain : 1, " for ", Name(type));
    }
  }
  return Convert(Apply(opcode, {Convert(operands[0], widest)}), type);
}

}  // namespace

absl::Status CheckPrecision(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  if (lower == "default" || lower == "high" || lower == "highest") return absl::OkStatus();
  return Unimplemented("unknown precision ", Excerpt(name));
}

absl::StatusOr<Value> MeetDemands(const Demands& demands, Opcode opcode, const Values& operands,
                                  const Attrs& attrs, const Shape& result) {
  const bool demands_accuracy = demands.highest_accuracy || demands.tolerance;
  if (operands.empty() ||
      !demands.order.empty() + !demands.algorithm.empty() + demands_accuracy > 1)
    return InvalidArgument("it cannot have that order, algorithm or result_accuracy");
  if (demands_accuracy) return Accurately(demands, opcode, operands);
  if (!demands.algorithm.empty())
    return ByAlgorithm(demands.algorithm, opcode, operands, attrs, result);
  if (opcode != Opcode::kCompare) return InvalidArgument("only a compare has an order");
  return InOrder(demands.order, operands, std::get<CompareAttrs>(attrs));
}

}  // namespace kiln
