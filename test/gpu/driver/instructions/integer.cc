// Integer arithmetic. The low bits of a sum or a product do not depend on the type.
#include <algorithm>

#include "gpu/driver/decoder.h"
#include "gpu/driver/memory.h"

namespace kiln::stand_in {
namespace {

template <typename T>
using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;

// add, sub and mad with a carry in or out. That of a subtraction is a borrow.
template <typename T>
void WithCarry(Decoder& d, Slot a, Slot b, bool carry_in) {
  using U = std::make_unsigned_t<T>;
  Slot carry = carry_in ? kCarrySlot : d.Constant(0);
  Slot subtracts = d.Constant(d.Is("sub") || d.Is("subc"));
  auto sum = [](U a, U b, bool c, bool subtracts) { return U(subtracts ? a - b - c : a + b + c); };
  Slot result = d.Apply(sum, a, b, carry, subtracts);
  if (d.Take("cc")) {
    auto carries = [](U a, U b, bool c, bool subtracts) {
      return (subtracts ? Wide<U>{a} - b - c : Wide<U>{a} + b + c) >> 8 * sizeof(U) != 0;
    };
    d.Apply(carries, a, b, carry, subtracts);
    d.kernel().steps.back().slots[0] = kCarrySlot;
  }
  d.Out(result);
}

template <typename T>
Slot Product(Decoder& d) {
  int part = d.TakeOneOf({"lo", "hi", "wide"});
  d.Expect(part >= 0);
  if (part != 1) return d.Apply([](T a, T b) { return ToSlot(a) * ToSlot(b); }, d.In(1), d.In(2));
  return d.Apply([](T a, T b) { return T(Wide<T>{a} * b >> 8 * sizeof(T)); }, d.In(1), d.In(2));
}

template <typename T>
bool Arithmetic(Decoder& d) {
  if (d.Is("add") || d.Is("sub") || d.Is("addc") || d.Is("subc")) {
    if (d.Is("addc") || d.Is("subc") || d.Has("cc")) {
      WithCarry<T>(d, d.In(1), d.In(2), d.Is("addc") || d.Is("subc"));
    } else if (d.Is("add")) {
      d.Compute([](uint64_t a, uint64_t b) { return a + b; });
    } else {
      d.Compute([](uint64_t a, uint64_t b) { return a - b; });
    }
  } else if (d.Is("mul")) {
    d.Out(Product<T>(d));
  } else if (d.Is("madc") || (d.Is("mad") && (d.Has("cc") || d.Has("hi")))) {
    WithCarry<T>(d, Product<T>(d), d.In(3), d.Is("madc"));
  } else if (d.Is("mad")) {
    d.Expect(d.TakeOneOf({"lo", "wide"}) >= 0);
    d.Compute([](T a, T b, uint64_t c) { return ToSlot(a) * ToSlot(b) + c; });
  } else if (d.Is("div")) {  // Dividing by zero gives an unspecified value.
    d.Compute([](T a, T b) {
      return b == 0 ? kPoison : std::cmp_equal(b, -1) ? -ToSlot(a) : ToSlot(a / b);
    });
  } else if (d.Is("rem")) {
    d.Compute([](T a, T b) {
      return b == 0 ? kPoison : std::cmp_equal(b, -1) ? 0 : ToSlot(a % b);
    });
  } else if (d.Is("neg")) {
    d.Compute([](uint64_t a) { return -a; });
  } else if (d.Is("abs")) {
    d.Compute([](T a) { return a > 0 ? ToSlot(a) : -ToSlot(a); });
  } else if (d.Is("min") || d.Is("max")) {
    Slot result = d.Is("min") ? d.Apply([](T a, T b) { return std::min(a, b); }, d.In(1), d.In(2))
                              : d.Apply([](T a, T b) { return std::max(a, b); }, d.In(1), d.In(2));
    d.Out(d.Take("relu") ? d.Apply([](T a) { return std::max<T>(a, 0); }, result) : result);
  } else if (d.Is("sad")) {
    d.Compute([](T a, T b, uint64_t c) { return c + std::max(a, b) - std::min(a, b); });
  } else {
    return false;
  }
  return true;
}

void DotOfBytes(Decoder& d) {
  Slot a_signed = d.Constant(d.TakeType().kind == Type::kSigned);
  Slot b_signed = d.Constant(d.TakeType().kind == Type::kSigned);
  auto dot = [](uint32_t a, uint32_t b, uint32_t sum, bool a_signed, bool b_signed) {
    for (int i = 0; i < 4; ++i, a >>= 8, b >>= 8) {
      sum += (a_signed ? int8_t(a) : uint8_t(a)) * (b_signed ? int8_t(b) : uint8_t(b));
    }
    return sum;
  };
  d.Out(d.Apply(dot, d.In(1), d.In(2), d.In(3), a_signed, b_signed));
}

}  // namespace

bool DecodeInteger(Decoder& d) {
  if (d.Is("dp4a")) {
    DotOfBytes(d);
    return true;
  }
  return WithInteger(d, d.TakeType(), [&]<typename T>(T) { return Arithmetic<T>(d); });
}

}  // namespace kiln::stand_in
