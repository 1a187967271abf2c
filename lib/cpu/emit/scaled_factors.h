// The operands of a contraction with a scale_block: their integers, and what scales their sums.
#ifndef KILN_CPU_EMIT_SCALED_FACTORS_H_
#define KILN_CPU_EMIT_SCALED_FACTORS_H_

#include <array>

#include "cpu/emit/emit.h"
#include "cpu/tiles.h"

namespace kiln::cpu {

// What the element of `value` at `index` reads of `source`, to which first operands lead.
Index IndexIn(Generator& generator, const HloInstruction& source, const HloInstruction& value,
              Index index);

// Every index is one of an operand.
class ScaledFactors {
 public:
  ScaledFactors(Generator& generator, const HloInstruction& contraction);

  bool has_nibbles() const { return factors_[1].codes->type() == ElementType::kU4; }
  // Whether Add wants the sum of the left operand's integers.
  bool needs_left_sums() const {
    return factors_[1].zero != nullptr || factors_[1].shift != nullptr;
  }

  Value Codes(int side, const Index& index);
  // `total` plus what a block adds to it. The block has these first factors, and its integers have
  // these `products`.
  Value Add(Value total, Value products, const Index& left, const Index& right, Value left_sum);
  void PrefetchScales(const Index& right);

 private:
  Index InFormula(int side, const Index& index);
  Value Evaluate(int side, const HloInstruction& part, const Index& index);

  Generator& generator_;
  const HloInstruction& op_;
  const std::array<Factor, 2> factors_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_SCALED_FACTORS_H_
