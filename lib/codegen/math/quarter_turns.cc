#include "codegen/math/quarter_turns.h"

#include <numbers>

namespace kiln::codegen {
namespace {

using enum Scalar;

// The first word lies before the binary point.
constexpr uint64_t kTwoOverPi[] = {
    0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041,
    0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E,
    0xE88235F52EBB4484, 0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B,
    0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
    0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
constexpr int kWordsForF32 = 6;

// Three words of the table from this bit on, of its first `count`. Selects stand in for memory.
Values BitsFrom(Value bit, int count) {
  Code& code = bit.code();
  const Value first = Cast(bit >> 6, kS64), shift = bit & 63;
  const auto append = [&](Value i, const Values& before) {
    Value word = Like(bit, 0);
    for (int k = 1; k < count; ++k)
      word = Select(Equal(Cast(i, kS32), k), Like(bit, kTwoOverPi[k]), word);
    const Value joined = (before[3] << shift) | (word >> 1 >> (shift ^ 63));
    return Values{before[1], before[2], joined, word};
  };
  return code.For(first, first + 4, 1, Values(4, Like(bit, 0)), append);
}

}  // namespace

QuarterTurns QuarterTurnsOf(Value x) {
  const Value wide = Cast(x, kF64), bits = AsUnsigned(Abs(wide));
  const Value mantissa = (bits & ((int64_t{1} << 52) - 1)) | (int64_t{1} << 52);
  // |x| is mantissa 2^e. Earlier bits of 2/pi than that of weight 2^(1 - e) give whole turns.
  const Values w =
      BitsFrom((bits >> 52) - 1075 + 62, x.type() == kF32 ? kWordsForF32 : std::ssize(kTwoOverPi));
  // Quarter turns, with two bits before the point and 126 after it.
  const Value part = mantissa * w[1], low = part + MultiplyHigh(mantissa, w[2]);
  const Value high = mantissa * w[0] + MultiplyHigh(mantissa, w[1]) + Cast(low < part, kU64);
  const Value n = (high + (int64_t{1} << 61)) >> 62;

  // The signed fraction, in three pieces that are each exact as an f64.
  const Value first = Cast(AsSigned(high << 2) >> 22, kF64) * 0x1p-42;
  const Value second = Cast(((high << 44) >> 22) | (low >> 42), kF64) * 0x1p-84;
  const Value third = Cast((low << 22) >> 22, kF64) * 0x1p-126;
  const Pair head = ExactSum(first, second), all = ExactSum(head.high, third);
  const Pair angle = Product({all.high, all.low + head.low}, Like(wide, std::numbers::pi / 2));
  constexpr double kRestOfHalfPi = 6.123233995736766e-17;
  const Pair rest = OrderedSum(angle.high, Fma(all.high, kRestOfHalfPi, angle.low));
  const Value sign = CopySign(Like(wide, 1), wide) + (wide - wide);
  return {Select(wide < 0, -n, n), {rest.high * sign, rest.low * sign}};
}

}  // namespace kiln::codegen
