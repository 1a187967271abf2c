#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/dims.h"
#include "kiln/computation.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace kiln {
namespace {

// Where a contraction has its weights, and which of their dimensions becomes which of the result's.
struct Channels {
  int64_t operand, weights_dim, result_dim;
};

std::optional<Channels> FindChannels(const HloInstruction& op) {
  if (const auto* attrs = op.attrs_if<ConvolutionAttrs>()) {
    return Channels{1, attrs->kernel_output_feature, attrs->output_feature};
  }
  if (!op.is(Opcode::kDot)) return std::nullopt;
  const auto& attrs = op.attrs<DotAttrs>();
  const Dims lhs_free =
      Complement(op.operand(0)->shape().rank(), Join(attrs.lhs_contracting, attrs.lhs_batch));
  const Dims rhs_free =
      Complement(op.operand(1)->shape().rank(), Join(attrs.rhs_contracting, attrs.rhs_batch));
  const int64_t last = op.shape().rank() - 1;
  if (op.operand(1)->is(Opcode::kConstant) && !rhs_free.empty())
    return Channels{1, rhs_free.back(), last};
  if (!lhs_free.empty()) return Channels{0, lhs_free.back(), last - std::ssize(rhs_free)};
  return std::nullopt;
}

// The value of `x` for each channel, if it is a constant that varies along no other dimension.
std::optional<std::vector<double>> PerChannel(Op x, int64_t dim) {
  const int64_t count = x->dims()[dim];
  if (const std::optional<double> value = SplatValue(x)) return std::vector(count, *value);
  if (x->is(Opcode::kBroadcast)) {
    if (!Contains(x->attrs<DimsAttrs>().dims, dim)) return std::nullopt;
    x = x->operand(0);
  }
  if (!x->is(Opcode::kConstant) || x->shape().element_count() != count) return std::nullopt;
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = x->attrs<ConstantAttrs>().literal.GetDouble(i);
  return values;
}

// `result` is the contraction's value times `scales` plus `shifts`.
struct Affine {
  Op result;
  std::vector<double> scales, shifts;
  bool has_scale = false, has_shift = false;

  // Takes in the one user of `result`, if that keeps the form.
  bool Extend(int64_t dim) {
    if (result->uses().size() != 1 || result->IsRoot()) return false;
    const auto [user, position] = result->uses()[0];
    const bool is_scale = user->is(Opcode::kMultiply) || user->is(Opcode::kDivide);
    if (!is_scale && !user->is(Opcode::kAdd) && !user->is(Opcode::kSubtract)) return false;
    if (position != 0 && !IsCommutative(user->opcode())) return false;
    const std::optional<std::vector<double>> values = PerChannel(user->operand(1 - position), dim);
    if (!values) return false;
    for (size_t i = 0; i < values->size(); ++i) {
      const double value = (*values)[i];
      if (is_scale) {
        const double factor = user->is(Opcode::kDivide) ? 1 / value : value;
        scales[i] *= factor;
        shifts[i] *= factor;
      } else {
        shifts[i] += user->is(Opcode::kSubtract) ? -value : value;
      }
    }
    (is_scale ? has_scale : has_shift) = true;
    result = user;
    return true;
  }
};

// Multiplies each element by the factor for its index along `dim`. Says if all stay finite.
template <typename T>
bool ScaleAs(Literal& literal, int64_t dim, const std::vector<double>& factors) {
  const std::span<T> data = literal.mutable_data<T>();
  const int64_t run = Strides(literal.shape().dims())[dim];
  bool is_finite = true;
  for (auto element = data.begin(); element != data.end();) {
    for (double factor : factors) {
      for (int64_t i = 0; i < run; ++i, ++element) {
        *element = static_cast<T>(*element * factor);
        is_finite &= std::isfinite(*element);
      }
    }
  }
  return is_finite;
}

std::optional<Literal> Scaled(Literal literal, int64_t dim, const std::vector<double>& factors) {
  const auto scale = literal.shape().type() == ElementType::kF32 ? ScaleAs<float> : ScaleAs<double>;
  return scale(literal, dim, factors) ? std::optional(literal) : std::nullopt;
}

std::optional<Literal> FiniteVector(ElementType type, const std::vector<double>& values) {
  Literal vector(Shape(type, {std::ssize(values)}));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    vector.SetDouble(i, values[i]);
    if (!std::isfinite(vector.GetDouble(i))) return std::nullopt;
  }
  return vector;
}

bool FoldInto(HloInstruction& op) {
  const std::optional<Channels> channels = FindChannels(op);
  if (!channels || (op.type() != ElementType::kF32 && op.type() != ElementType::kF64)) return false;
  Op weights = op.operand(channels->operand);
  if (!weights->is(Opcode::kConstant) || weights->type() != op.type()) return false;
  if (weights->uses().size() != 1 || weights->IsRoot()) return false;

  const int64_t count = op.dims()[channels->result_dim];
  Affine affine = {&op, std::vector(count, 1.0), std::vector(count, 0.0)};
  while (affine.Extend(channels->result_dim)) continue;
  if (!affine.has_scale) return false;
  Literal& literal = weights->mutable_attrs<ConstantAttrs>().literal;
  const std::optional<Literal> scaled = Scaled(literal, channels->weights_dim, affine.scales);
  const std::optional<Literal> bias = FiniteVector(op.type(), affine.shifts);
  if (!scaled || !bias) return false;

  literal = *scaled;
  Builder b(op.parent());
  Op result = &op;
  if (affine.has_shift)
    result = b.Add(result, b.Broadcast(b.Constant(*bias), op.dims(), {channels->result_dim}));
  affine.result->ReplaceAllUsesWith(result);
  return true;
}

}  // namespace

absl::StatusOr<bool> FoldScales(HloModule& module, const PassOptions& options) {
  if (options.strict_numerics) return false;
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    for (Op op : computation->PostOrder()) changed |= FoldInto(*op);
    if (changed) computation->RemoveDeadInstructions();
  }
  return changed;
}

}  // namespace kiln
