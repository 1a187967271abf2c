#include "gpu/driver/floats.h"

#include <algorithm>
#include <cmath>

namespace kiln::stand_in {
namespace {

struct Layout {
  int Bias() const { return (1 << (exponent - 1)) - 1; }
  uint64_t Sign() const { return uint64_t{1} << (exponent + mantissa); }
  uint64_t Infinity() const { return Sign() - (uint64_t{1} << mantissa); }

  int exponent, mantissa, padding;
};

Layout LayoutOf(Format format) {
  static constexpr Layout kLayouts[] = {{5, 10}, {8, 7}, {8, 10, 13}, {8, 23}, {11, 52}};
  return kLayouts[int(format)];
}

}  // namespace

Format FormatOf(Type type) {
  if (type.kind == Type::kBfloat) return Format::kBf16;
  if (type.kind == Type::kTensorFloat) return Format::kTf32;
  return type.bits == 16 ? Format::kF16 : type.bits == 32 ? Format::kF32 : Format::kF64;
}

uint64_t Round(bool negative, uint64_t significand, int exponent, Format format,
               Rounding rounding) {
  using enum Rounding;
  const Layout layout = LayoutOf(format);
  uint64_t bits = 0;
  if (significand != 0) {
    // The result's last place, and what lies below it as a fraction of 2^64.
    int top = std::max(exponent + int(std::bit_width(significand)) - 1, 1 - layout.Bias());
    int dropped = top - layout.mantissa - exponent;
    uint64_t kept = dropped <= 0   ? significand << -dropped
                    : dropped < 64 ? significand >> dropped
                                   : 0;
    uint64_t rest = dropped <= 0 ? 0 : dropped <= 64 ? significand << (64 - dropped) : 1;
    constexpr uint64_t kHalf = uint64_t{1} << 63;
    bool truncates = rounding == kZero || rounding == (negative ? kUp : kDown);
    kept += rounding == kNearest ? rest > kHalf - kept % 2
            : rounding == kAway  ? rest >= kHalf
                                 : rest != 0 && !truncates;
    bits = (uint64_t(top + layout.Bias() - 1) << layout.mantissa) + kept;
    bits = std::min(bits, layout.Infinity() - truncates);
  }
  return (bits | (negative ? layout.Sign() : 0)) << layout.padding;
}

uint64_t Round(double value, Format format, Rounding rounding) {
  const Layout layout = LayoutOf(format);
  if (format == Format::kF64) return ToSlot(value);
  if (std::isnan(value)) return (layout.Sign() - 1) << layout.padding;
  if (format == Format::kF32 && rounding == Rounding::kNearest) return ToSlot(float(value));
  bool negative = std::signbit(value);
  if (std::isinf(value)) return (layout.Infinity() | negative * layout.Sign()) << layout.padding;
  uint64_t fraction = ToSlot(value) << 12 >> 12;
  int biased = ToSlot(value) << 1 >> 53;
  return Round(negative, fraction | uint64_t{biased != 0} << 52, std::max(biased, 1) - 1075, format,
               rounding);
}

double Widen(uint64_t bits, Format format) {
  if (format == Format::kF64) return FromSlot<double>(bits);
  if (format == Format::kF32) return FromSlot<float>(bits);
  if (format == Format::kTf32) return FromSlot<float>(bits >> 13 << 13);
  if (format == Format::kBf16) return FromSlot<float>(bits << 16);
  uint64_t magnitude = bits & 0x7FFF;
  double value = magnitude < 0x7C00    ? FromSlot<double>(magnitude << 42) * 0x1p1008
                 : magnitude == 0x7C00 ? INFINITY
                                       : NAN;
  return bits & 0x8000 ? -value : value;
}

Slot Flush(Decoder& d, Slot bits, Format format) {
  auto flush = [](uint64_t a, uint64_t exponent, uint64_t sign) {
    return a & exponent ? a : a & sign;
  };
  const Layout layout = LayoutOf(format);
  return d.Apply(flush, bits, d.Constant(layout.Infinity()), d.Constant(layout.Sign()));
}

Slot Widen(Decoder& d, Slot bits, Format format) {
  return d.Apply([](uint64_t a, int f) { return Widen(a, Format(f)); }, bits,
                 d.Constant(int(format)));
}

Slot Clamp(Decoder& d, Slot value, bool saturate, bool relu) {
  if (saturate) return d.Apply([](double a) { return a > 0 ? std::min(a, 1.0) : 0; }, value);
  return relu ? d.Apply([](double a) { return a <= 0 ? 0 : a; }, value) : value;
}

Slot Round(Decoder& d, Slot value, Format format, Rounding rounding) {
  return d.Apply([](double a, int f, int r) { return Round(a, Format(f), Rounding(r)); }, value,
                 d.Constant(int(format)), d.Constant(int(rounding)));
}

Slot Half(Decoder& d, Slot pair, int lane) {
  return lane == 0 ? pair : d.Apply([](uint32_t a) { return a >> 16; }, pair);
}

Slot Pair(Decoder& d, Slot low, Slot high) {
  return d.Apply([](uint16_t a, uint16_t b) { return a | uint32_t{b} << 16; }, low, high);
}

}  // namespace kiln::stand_in
