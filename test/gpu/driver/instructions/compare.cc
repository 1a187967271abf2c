// setp, set and testp.
#include <cmath>

#include "gpu/driver/floats.h"

namespace kiln::stand_in {
namespace {

// A comparison is the set of outcomes for which it holds.
enum Outcome { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

int TakeComparison(Decoder& d) {
  int outcomes = 1 + d.TakeOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                                  "leu", "gtu", "neu", "geu"});
  if (outcomes == 0) outcomes = 1 + d.TakeOneOf({"lo", "eq", "ls", "hi", "ne", "hs"});
  d.Expect(outcomes != 0);
  return outcomes;
}

template <typename T>
Slot Compare(Decoder& d, Slot a, Slot b, int outcomes) {
  auto compare = [](T a, T b, int outcomes) {
    int outcome = (a < b) * kLess | (a == b) * kEqual | (a > b) * kGreater;
    return ((outcome ? outcome : kUnordered) & outcomes) != 0;
  };
  return d.Apply(compare, a, b, d.Constant(outcomes));
}

Slot Compare(Decoder& d, Type type, int lane, int outcomes, bool flush) {
  if (!type.IsFloat()) {
    return WithInteger(d, type,
                       [&]<typename T>(T) { return Compare<T>(d, d.In(1), d.In(2), outcomes); });
  }
  const Format format = FormatOf(type);
  auto read = [&](int index) {
    Slot slot = Half(d, d.In(index), lane);
    if (flush) slot = Flush(d, slot, format);
    return type.bits == 16 ? Widen(d, slot, format) : slot;
  };
  Slot a = read(1), b = read(2);
  return type.bits == 32 ? Compare<float>(d, a, b, outcomes) : Compare<double>(d, a, b, outcomes);
}

void DecodeSet(Decoder& d) {
  const Type result = d.Is("set") ? d.TakeType() : Type(), type = d.TakeType();
  const int outcomes = TakeComparison(d), combiner = d.TakeOneOf({"and", "or", "xor"});
  const bool flush = d.Take("ftz");
  auto holds = [&](int lane, int outcomes) {
    Slot slot = Compare(d, type, lane, outcomes, flush);
    if (combiner < 0) return slot;
    auto combine = [](bool a, bool b, int how) {
      return how == 0 ? a && b : how == 1 ? a || b : a != b;
    };
    return d.Apply(combine, slot, d.In(3), d.Constant(combiner));
  };
  Slot first = holds(0, outcomes);
  if (d.Is("set")) {
    Slot yes = d.Constant(result.IsFloat() ? Round(1.0, FormatOf(result)) : ~uint64_t{0});
    auto select = [](bool a, uint64_t yes) { return a ? yes : 0; };
    first = d.Apply(select, first, yes);
    d.Out(type.lanes == 1 ? first : Pair(d, first, d.Apply(select, holds(1, outcomes), yes)));
    return;
  }
  // A second destination gets the upper half's result, or else the complement.
  std::vector<Operand> out = d.Elements(0);
  if (out.size() == 2) d.Assign(out[1], type.lanes == 2 ? holds(1, outcomes) : holds(0, ~outcomes));
  d.Assign(out[0], first);
}

template <typename T>
void DecodeTest(Decoder& d) {
  int test = d.TakeOneOf({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  d.Expect(test >= 0);
  auto holds = [](T a, int test) {
    bool subnormal = std::fpclassify(a) == FP_SUBNORMAL;
    return std::array{std::isfinite(a),
                      std::isinf(a),
                      !std::isnan(a),
                      std::isnan(a),
                      std::isfinite(a) && !subnormal,
                      subnormal}[test];
  };
  d.Out(d.Apply(holds, d.In(1), d.Constant(test)));
}

}  // namespace

bool DecodeCompare(Decoder& d) {
  if (d.Is("setp") || d.Is("set")) {
    DecodeSet(d);
  } else if (d.Is("testp")) {
    d.TakeType().bits == 32 ? DecodeTest<float>(d) : DecodeTest<double>(d);
  } else {
    return false;
  }
  return true;
}

}  // namespace kiln::stand_in
