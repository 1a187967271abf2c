#include "passes/counts.h"

#include <algorithm>

#include "ir/float_format.h"
#include "passes/match.h"

namespace kiln {

Op CountInIntegers(int64_t updates_per_element, Rewriter& b, HloInstruction& scatter) {
  if (scatter.operand_count() != 3 || !IsFloat(scatter.type()) ||
      CombinerOpcode(*scatter.callee()) != Opcode::kAdd || !IsSplat(scatter.operand(0), 0) ||
      !IsSplat(scatter.operand(2), 1)) {
    return nullptr;
  }
  const Shape& ones = scatter.operand(2)->shape();
  const int exact_bits = std::min(FormatOf(scatter.type()).mantissa_bits + 1, 30);
  if (ones.element_count() > int64_t{1} << exact_bits ||
      ones.element_count() < updates_per_element * scatter.shape().element_count()) {
    return nullptr;
  }
  constexpr ElementType kCount = ElementType::kS32;
  Op counts =
      b.Scatter({b.Repeat(b.Integer(kCount, 0), scatter.dims())}, scatter.operand(1),
                {b.Repeat(b.Integer(kCount, 1), ones.dims())}, scatter.attrs<ScatterAttrs>(),
                MakeCombiner(scatter.parent().module(), Opcode::kAdd, kCount));
  return b.Convert(counts, scatter.type());
}

}  // namespace kiln
