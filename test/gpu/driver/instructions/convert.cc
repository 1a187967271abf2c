// cvt, between all integer and float types.
#include <algorithm>
#include <cmath>
#include <limits>

#include "gpu/driver/floats.h"

namespace kiln::stand_in {
namespace {

Slot IntegerToInteger(Decoder& d, Type to, Type from) {
  return WithInteger<true>(d, to, [&]<typename To>(To) {
    return WithInteger<true>(d, from, [&]<typename From>(From) {
      if (!d.Take("sat")) return d.Apply([](From a) { return To(a); }, d.In(1));
      using Limits = std::numeric_limits<To>;
      auto saturate = [](From a) {
        return std::in_range<To>(a) ? To(a) : a > 0 ? Limits::max() : Limits::min();
      };
      return d.Apply(saturate, d.In(1));
    });
  });
}

Slot IntegerToFloat(Decoder& d, Type to, Type from) {
  int rounding = d.TakeOneOf({"rn", "rz", "rm", "rp"});
  d.Expect(rounding >= 0);
  return WithInteger<true>(d, from, [&]<typename From>(From) {
    auto convert = [](From a, int format, int rounding) {
      bool negative = std::cmp_less(a, 0);
      return Round(negative, negative ? -ToSlot(a) : a, 0, Format(format), Rounding(rounding));
    };
    return d.Apply(convert, d.In(1), d.Constant(int(FormatOf(to))), d.Constant(rounding));
  });
}

Slot RoundToIntegral(Decoder& d, Slot value, int rounding) {
  if (rounding == 0) return d.Apply([](double a) { return std::rint(a); }, value);
  if (rounding == 1) return d.Apply([](double a) { return std::trunc(a); }, value);
  if (rounding == 2) return d.Apply([](double a) { return std::floor(a); }, value);
  return d.Apply([](double a) { return std::ceil(a); }, value);
}

// It saturates. A NaN gives zero, but only the top bit if from f64 or to 64 bits.
Slot IntegralToInteger(Decoder& d, Slot value, Type to, Type from) {
  Slot nan = d.Constant(uint64_t{from.bits == 64 || to.bits == 64} << (to.bits - 1));
  return WithInteger<true>(d, to, [&]<typename To>(To) {
    using Limits = std::numeric_limits<To>;
    auto convert = [](double a, To nan) {
      if (std::isnan(a)) return nan;
      return a >= double(Limits::max()) ? Limits::max() : To(std::max<double>(a, Limits::min()));
    };
    return d.Apply(convert, value, nan);
  });
}

Slot FromFloat(Decoder& d, Type to, Type from) {
  const Format source = FormatOf(from), target = FormatOf(to);
  const int integral = d.TakeOneOf({"rni", "rzi", "rmi", "rpi"});
  const auto rounding = Rounding(std::max(0, d.TakeOneOf({"rn", "rz", "rm", "rp", "rna"})));
  const bool flush = d.Take("ftz"), saturate = d.Take("sat"), relu = d.Take("relu");
  d.Expect(from.lanes == 1 && (to.IsFloat() || integral >= 0));
  auto convert = [&](Slot value) {
    if (flush && source == Format::kF32) value = Flush(d, value, source);
    value = Widen(d, value, source);
    if (integral >= 0) value = RoundToIntegral(d, value, integral);
    if (!to.IsFloat()) return IntegralToInteger(d, value, to, from);
    value = Round(d, Clamp(d, value, saturate, relu), target, rounding);
    return flush && target == Format::kF32 ? Flush(d, value, target) : value;
  };
  // The first source of a pair goes to the upper half.
  Slot first = convert(d.In(1));
  return to.lanes == 1 ? first : Pair(d, convert(d.In(2)), first);
}

}  // namespace

bool DecodeConvert(Decoder& d) {
  if (!d.Is("cvt")) return false;
  Type to = d.TakeType(), from = d.TakeType();
  d.Out(from.IsFloat() ? FromFloat(d, to, from)
        : to.IsFloat() ? IntegerToFloat(d, to, from)
                       : IntegerToInteger(d, to, from));
  return true;
}

}  // namespace kiln::stand_in
