#include "cpu/emit/scaled_factors.h"
#include "analysis/sources.h"

namespace kiln::cpu {

Index IndexIn(Generator& generator, const HloInstruction& source, const HloInstruction& value,
              Index index) {
  for (const HloInstruction* x = &value; x != &source; x = x->operand(0))
    index = generator.Cases(*x, index, {})[0].reads[0].index;
  return index;
}

ScaledFactors::ScaledFactors(Generator& generator, const HloInstruction& contraction)
    : generator_(generator),
      op_(contraction),
      factors_({FactorOf(*op_.operand(0)), FactorOf(*op_.operand(1))}) {}

Index ScaledFactors::InFormula(int side, const Index& index) {
  return IndexIn(generator_, *factors_[side].formula, *op_.operand(side), index);
}

Value ScaledFactors::Evaluate(int side, const HloInstruction& part, const Index& index) {
  return generator_.EvaluateOne(part, InFormula(side, index));
}

void ScaledFactors::PrefetchScales(const Index& right) {
  for (const HloInstruction* part : {factors_[1].zero, factors_[1].scale, factors_[1].shift}) {
    if (part != nullptr && BulkOf(*part).is(Opcode::kParameter))
      Prefetch(generator_.AddressOf(*part, InFormula(1, right)));
  }
}

Value ScaledFactors::Codes(int side, const Index& index) {
  return Evaluate(side, *factors_[side].codes, index);
}

Value ScaledFactors::Add(Value total, Value products, const Index& left, const Index& right,
                         Value left_sum) {
  const Factor& weight = factors_[1];
  Value x = Cast(products, Scalar::kF32);
  if (weight.zero != nullptr) x = MultiplyAdd(-Evaluate(1, *weight.zero, right), left_sum, x);
  if (weight.scale != nullptr) x = x * Evaluate(1, *weight.scale, right);
  if (weight.shift != nullptr) x = MultiplyAdd(Evaluate(1, *weight.shift, right), left_sum, x);
  return MultiplyAdd(x, Evaluate(0, *factors_[0].scale, left), total);
}

}  // namespace kiln::cpu
