// The types in which tiles multiply.
#ifndef KILN_GPU_FACTORS_H_
#define KILN_GPU_FACTORS_H_

#include <cstdint>

#include "kiln/instruction.h"
#include "passes/weights/quantize.h"

namespace kiln::gpu {

// Tensor cores take two of f16, two of bf16, two bytes, or two of f32 that are rounded to tf32.
struct Factors {
  ElementType left, right, sum;
  bool is_tf32 = false;

  bool on_tensor_cores() const { return is_tf32 || left != sum; }
};

// What f32 factors may be rounded to.
enum class Precision : uint8_t { kFull, kTf32, kBf16 };
Precision PrecisionFor(const HloInstruction& contraction, const Narrowing& narrowing);

// The quickest for factors that these types hold.
Factors ChooseFactors(ElementType left, ElementType right, ElementType sum, Precision precision);

// A convert to f32 or s32 that keeps every value.
bool WidensExactly(const HloInstruction& op);
// The type that its elements had before any such converts, and views.
ElementType HoldingType(const HloInstruction& op);

// A lowered contraction says tf32 by two operands that this reduce-precision rounds.
inline constexpr ReducePrecisionAttrs kTf32 = {.exponent_bits = 8, .mantissa_bits = 10};
bool RoundsToTf32(const HloInstruction& op);
Factors FactorsOf(const HloInstruction& contraction);

}  // namespace kiln::gpu

#endif  // KILN_GPU_FACTORS_H_
