#include "codegen/code/avx512.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string_view>

#include "codegen/code/state.h"
#include "ir/status.h"

namespace kiln::codegen::avx512 {
namespace {

struct Instruction {
  std::string_view name;
  std::optional<int> immediate;
  // Whether its 512-bit form is told how to round.
  bool takes_rounding = true;
};

// `operands` fill a register of 128, 256 or 512 bits.
Value OnRegister(const Instruction& instruction, Values operands) {
  constexpr int kCurrentRounding = 4;
  const Value first = operands[0];
  Code& code = first.code();
  const int bits = 8 * ByteWidth(first.type()) * first.lanes();
  if (instruction.immediate) operands.push_back(code.Integer(Scalar::kS32, *instruction.immediate));
  // What masked lanes would keep, and a mask that leaves none.
  operands.push_back(first);
  operands.push_back(code.Integer(first.lanes() == 16 ? Scalar::kS16 : Scalar::kS8, -1));
  if (bits == 512 && instruction.takes_rounding)
    operands.push_back(code.Integer(Scalar::kS32, kCurrentRounding));
  const char* type = first.type() == Scalar::kF32 ? ".ps." : ".pd.";
  return Intrinsic(Concat("llvm.x86.avx512.", std::string(instruction.name), type, bits), operands);
}

Value Apply(const Instruction& instruction, const Values& operands) {
  const int lanes = std::ranges::max(operands, {}, &Value::lanes).lanes();
  const int widest = 64 / ByteWidth(operands[0].type());
  Values parts;
  for (int first = 0; first < lanes; first += widest) {
    const int count = std::min(widest, lanes - first);
    const int whole = std::max<int>(std::bit_ceil<unsigned>(count), widest / 4);
    Values registers;
    for (Value operand : operands)
      registers.push_back(Widen(LaneRange(operand, first, count), whole));
    parts.push_back(LaneRange(OnRegister(instruction, registers), 0, count));
  }
  return Concatenate(parts);
}

}  // namespace

Value Scale(Value a, Value n) { return Apply({"mask.scalef"}, {a, n}); }

// The low two bits choose the maximum or the minimum, and the next two keep the winner's sign.
Value MaximumNumber(Value a, Value b) { return Apply({"mask.range", 0b0101}, {a, b}); }
Value MinimumNumber(Value a, Value b) { return Apply({"mask.range", 0b0100}, {a, b}); }

Value EstimateRsqrt(Value a) { return Apply({.name = "rsqrt14", .takes_rounding = false}, {a}); }

}  // namespace kiln::codegen::avx512
