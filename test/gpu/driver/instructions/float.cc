// Float arithmetic. f32 and f64 are the host's, and 16-bit types are computed as doubles.
#include <cfenv>
#include <cmath>

#include "gpu/driver/floats.h"

namespace kiln::stand_in {
namespace {

// In f32, every NaN that an instruction gives is the same one.
float Canonical(float a) { return std::isnan(a) ? FromSlot<float>(0x7FFFFFFF) : a; }
double Canonical(double a) { return a; }

// Rounded to odd, so that rounding it again to 16 bits is as good as rounding once.
double NarrowFma(double a, double b, double c) {
  double product = a * b, sum = product + c, part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  if (!std::isfinite(sum) || error == 0 || ToSlot(sum) % 2) return sum;
  return std::nextafter(sum, error * INFINITY);
}

template <typename T>
Slot MinOrMax(Decoder& d, const std::vector<Slot>& in, bool keeps_nan) {
  auto choose = [](T a, T b, bool max, bool keeps_nan) {
    if (std::isnan(a) || std::isnan(b)) return Canonical(std::isnan(a) == keeps_nan ? a : b);
    return (a == b ? std::signbit(a) : a < b) == max ? b : a;
  };
  return d.Apply(choose, in[0], in[1], d.Constant(d.Is("max")), d.Constant(keeps_nan));
}

template <typename T>
Slot Arithmetic(Decoder& d, const std::vector<Slot>& in, bool narrow, bool keeps_nan) {
#define KILN_CASE(name, expression, parameters, ...) \
  if (d.Is(name)) return d.Apply([] parameters { return Canonical(T(expression)); }, __VA_ARGS__)
  if (in.size() == 1) {
    KILN_CASE("neg", -a, (T a), in[0]);
    KILN_CASE("abs", std::abs(a), (T a), in[0]);
    KILN_CASE("rcp", 1 / a, (T a), in[0]);
    KILN_CASE("sqrt", std::sqrt(a), (T a), in[0]);
  } else if (in.size() == 2) {
    KILN_CASE("add", a + b, (T a, T b), in[0], in[1]);
    KILN_CASE("sub", a - b, (T a, T b), in[0], in[1]);
    KILN_CASE("mul", a * b, (T a, T b), in[0], in[1]);
    KILN_CASE("div", a / b, (T a, T b), in[0], in[1]);
    if (d.Is("min") || d.Is("max")) return MinOrMax<T>(d, in, keeps_nan);
    if (d.Is("copysign"))
      return d.Apply([](T a, T b) { return std::copysign(b, a); }, in[0], in[1]);
  } else if (in.size() == 3 && narrow) {
    KILN_CASE("fma", NarrowFma(a, b, c), (T a, T b, T c), in[0], in[1], in[2]);
  } else if (in.size() == 3) {
    KILN_CASE("fma", std::fma(a, b, c), (T a, T b, T c), in[0], in[1], in[2]);
    KILN_CASE("mad", std::fma(a, b, c), (T a, T b, T c), in[0], in[1], in[2]);
  }
#undef KILN_CASE
  d.Refuse("the stand-in does not know this instruction");
}

void SetHostRounding(Decoder& d, int rounding) {
  static constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  d.Apply([](int mode) { return std::fesetround(mode); }, d.Constant(kModes[rounding]));
}

}  // namespace

bool DecodeFloat(Decoder& d) {
  if (!d.HasFloatType()) return false;
  const Type type = d.TakeType();
  const Format format = FormatOf(type);
  const int rounding = d.TakeOneOf({"rn", "rz", "rm", "rp"});
  if (d.Has("approx") || d.Has("full")) d.Refuse("only a GPU knows the result");
  if (d.Is("mul") && rounding < 0) d.Refuse("ptxas may fuse it with an addition");
  const bool directed = rounding >= 1, narrow = type.bits == 16;
  const bool flush = d.Take("ftz"), saturate = d.Take("sat"), relu = d.Take("relu");
  const bool keeps_nan = d.Take("NaN");
  d.Expect(!(directed && narrow));

  auto compute = [&](int lane) {
    std::vector<Slot> in;
    for (int i = 1; i < d.operand_count(); ++i) {
      Slot slot = Half(d, d.In(i), lane);
      if (flush) slot = Flush(d, slot, format);
      in.push_back(narrow ? Widen(d, slot, format) : slot);
    }
    if (directed) SetHostRounding(d, rounding);
    Slot result = format == Format::kF32 ? Arithmetic<float>(d, in, narrow, keeps_nan)
                                         : Arithmetic<double>(d, in, narrow, keeps_nan);
    if (directed) SetHostRounding(d, 0);
    if (narrow || saturate) {
      if (!narrow) result = Widen(d, result, format);
      result = Round(d, Clamp(d, result, saturate, relu), format, Rounding::kNearest);
    }
    return flush ? Flush(d, result, format) : result;
  };
  Slot low = compute(0);
  d.Out(type.lanes == 1 ? low : Pair(d, low, compute(1)));
  return true;
}

}  // namespace kiln::stand_in
