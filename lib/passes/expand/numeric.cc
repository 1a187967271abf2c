// Batch normalisation and stochastic rounding.
#include <cmath>

#include "passes/expand/expansions.h"

namespace kiln::formula {
namespace {

// The operands in one type that is wide enough for sums, and the moves between data and statistics.
class BatchNorm {
 public:
  explicit BatchNorm(const Site& site)
      : site_(site),
        attrs_(site.attrs<BatchNormAttrs>()),
        dims_(site.operand(0).dims()),
        batch_(Complement(std::ssize(dims_), {attrs_.feature_index})) {}

  Value Operand(int64_t i) const {
    return Convert(site_.operand(i), AtLeastF32(site_.operand(0).type()));
  }
  Value Spread(Value statistic) const {
    return Broadcast(statistic, dims_, {attrs_.feature_index});
  }
  Value Total(Value data) const { return Sum(data, batch_); }
  double count() const { return Product(Pick(dims_, batch_)); }
  Value InverseDeviation(Value variance) const {
    return Apply(Opcode::kRsqrt, {variance + attrs_.epsilon});
  }
  // Operands 1 and 2 are the scale and the offset.
  Value Normalize(Value centered, Value variance) const {
    return centered * Spread(Operand(1) * InverseDeviation(variance)) + Spread(Operand(2));
  }
  Value Result(Values results) const {
    const std::vector<Shape> shapes = site_.shape().Leaves();
    for (size_t i = 0; i < results.size(); ++i) results[i] = Convert(results[i], shapes[i].type());
    return AsResult(results);
  }

 private:
  const Site& site_;
  BatchNormAttrs attrs_;
  Dims dims_, batch_;
};

}  // namespace

Expanded ExpandBatchNormInference(const Site& site) {
  const BatchNorm norm(site);
  const Value centered = norm.Operand(0) - norm.Spread(norm.Operand(3));
  return norm.Result({norm.Normalize(centered, norm.Operand(4))});
}

Expanded ExpandBatchNormTraining(const Site& site) {
  const BatchNorm norm(site);
  const Value x = norm.Operand(0), mean = norm.Total(x) / norm.count();
  const Value centered = x - norm.Spread(mean);
  const Value variance = norm.Total(centered * centered) / norm.count();
  return norm.Result({norm.Normalize(centered, variance), mean, variance});
}

Expanded ExpandBatchNormGrad(const Site& site) {
  const BatchNorm norm(site);
  const Value scale = norm.Operand(1), gradient = norm.Operand(4);
  const Value inverse = norm.InverseDeviation(norm.Operand(3));
  const Value normalized = (norm.Operand(0) - norm.Spread(norm.Operand(2))) * norm.Spread(inverse);
  const Value of_scale = norm.Total(gradient * normalized), of_offset = norm.Total(gradient);
  const Value of_normalized = gradient - norm.Spread(of_offset / norm.count()) -
                              normalized * norm.Spread(of_scale / norm.count());
  return norm.Result({of_normalized * norm.Spread(scale * inverse), of_scale, of_offset});
}

// Rounds away from zero where the random bits, read as a fraction, are below the fraction lost.
Expanded ExpandStochasticConvert(const Site& site) {
  const Value x = Convert(site.operand(0), ElementType::kF64), random = site.operand(1);
  const Value magnitude = Abs(x), whole = Apply(Opcode::kFloor, {magnitude});
  const Value lost = (magnitude - whole) * std::ldexp(1.0, BitWidth(random.type()));
  const Value rounded = Select(random < Convert(lost, random.type()), whole + 1, whole);
  return Convert(Select(x < 0, -rounded, rounded), site.shape().type());
}

}  // namespace kiln::formula
