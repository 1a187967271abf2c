// Logic, shifts and bit fields.
#include <algorithm>
#include <bit>

#include "gpu/driver/decoder.h"

namespace kiln::stand_in {
namespace {

uint64_t LowBits(uint32_t count) { return count < 64 ? (uint64_t{1} << count) - 1 : ~uint64_t{0}; }

uint64_t ShiftRight(uint64_t a, uint32_t count) { return count < 64 ? a >> count : 0; }
uint64_t ShiftRight(int64_t a, uint32_t count) { return a >> std::min(count, 63u); }

// Each nibble of `selectors` picks one of eight bytes, or with its top bit, that byte's sign.
uint32_t Permute(uint32_t low, uint32_t high, uint32_t selectors) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    int8_t byte = (uint64_t{high} << 32 | low) >> 8 * (selectors & 7);
    result |= uint32_t{uint8_t(selectors & 8 ? byte >> 7 : byte)} << 8 * i;
  }
  return result;
}

void DecodePermute(Decoder& d) {
  // In each mode, two bits choose one of four selectors, which are listed from the right.
  static constexpr uint64_t kModes[] = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                        0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                        0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  int mode = d.TakeOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  Slot selectors = d.In(3);
  if (mode >= 0) {
    auto choose = [](uint64_t all, uint32_t c) { return all >> 16 * (c & 3); };
    selectors = d.Apply(choose, d.Constant(kModes[mode]), selectors);
  }
  auto permute = [](uint32_t a, uint32_t b, uint32_t c) { return Permute(a, b, c); };
  d.Out(d.Apply(permute, d.In(1), d.In(2), selectors));
}

// The count of shf, szext or bmsk, from 0 to 32.
Slot Count(Decoder& d, int index, int mode) {
  d.Expect(mode >= 0);
  if (mode == 0) return d.Apply([](uint32_t a) { return a % 32; }, d.In(index));
  return d.Apply([](uint32_t a) { return std::min(a, 32u); }, d.In(index));
}

template <typename T>
void DecodeTyped(Decoder& d) {
  using U = std::make_unsigned_t<T>;
  using Long = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  constexpr uint32_t kBits = 8 * sizeof(T);
  const int mode = d.TakeOneOf({"wrap", "clamp"});
  if (d.Is("shr")) {
    d.Compute([](T a, uint32_t count) { return ShiftRight(Long{a}, count); });
  } else if (d.Is("cnot")) {
    d.Compute([](U a) { return a == 0; });
  } else if (d.Is("popc")) {
    d.Compute([](U a) { return std::popcount(a); });
  } else if (d.Is("clz")) {
    d.Compute([](U a) { return std::countl_zero(a); });
  } else if (d.Is("brev")) {
    d.Compute([](U a) {
      U result = 0;
      for (uint32_t i = 0; i < kBits; ++i) result = result << 1 | (a >> i & 1);
      return result;
    });
  } else if (d.Is("bfind")) {
    auto find = [](T a, bool as_shift) {
      int place = int(std::bit_width(U(std::cmp_less(a, 0) ? ~a : a))) - 1;
      return as_shift && place >= 0 ? int{kBits} - 1 - place : place;
    };
    d.Out(d.Apply(find, d.In(1), d.Constant(d.Take("shiftamt"))));
  } else if (d.Is("bfe")) {
    d.Compute([](T a, uint8_t start, uint8_t count) {
      uint64_t field = ShiftRight(Long{a}, start) & LowBits(count);
      bool negative =
          std::is_signed_v<T> && count > 0 && ShiftRight(Long{a}, start + count - 1) & 1;
      return negative ? field | ~LowBits(count) : field;
    });
  } else if (d.Is("bfi")) {
    d.Compute([](uint64_t field, uint64_t a, uint8_t start, uint8_t count) {
      return start >= kBits ? a : a ^ ((a ^ field << start) & LowBits(count) << start);
    });
  } else if (d.Is("szext")) {
    auto extend = [](uint64_t a, int count) {
      return count ? Long(a << (64 - count)) >> (64 - count) : 0;
    };
    d.Out(d.Apply(extend, d.In(1), Count(d, 2, mode)));
  } else if (d.Is("bmsk")) {
    auto mask = [](int start, int count) { return LowBits(count) << start; };
    d.Out(d.Apply(mask, Count(d, 1, mode), Count(d, 2, mode)));
  } else {
    int direction = d.TakeOneOf({"r", "l"});
    d.Expect(direction >= 0);
    auto funnel = [](uint32_t low, uint32_t high, int count, bool left) {
      return (uint64_t{high} << 32 | low) >> (left ? 32 - count : count);
    };
    d.Out(d.Apply(funnel, d.In(1), d.In(2), Count(d, 3, mode), d.Constant(direction)));
  }
}

}  // namespace

bool DecodeBits(Decoder& d) {
  for (auto name :
       {"shr", "cnot", "popc", "clz", "brev", "bfind", "bfe", "bfi", "szext", "bmsk", "shf"}) {
    if (!d.Is(name)) continue;
    WithInteger(d, d.TakeType(), [&]<typename T>(T) { DecodeTyped<T>(d); });
    return true;
  }
  if (d.Is("and")) {
    d.Compute([](uint64_t a, uint64_t b) { return a & b; });
  } else if (d.Is("or")) {
    d.Compute([](uint64_t a, uint64_t b) { return a | b; });
  } else if (d.Is("xor")) {
    d.Compute([](uint64_t a, uint64_t b) { return a ^ b; });
  } else if (d.Is("not")) {
    d.Compute([](uint64_t a) { return ~a; });
  } else if (d.Is("shl")) {
    d.Compute([](uint64_t a, uint32_t count) { return count < 64 ? a << count : 0; });
  } else if (d.Is("lop3")) {
    d.Compute([](uint32_t a, uint32_t b, uint32_t c, uint8_t table) {
      uint32_t result = 0;
      for (int i = 0; i < 8; ++i) {
        if (table >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
      }
      return result;
    });
  } else if (d.Is("prmt")) {
    DecodePermute(d);
  } else {
    return false;
  }
  d.TakeType();
  return true;
}

}  // namespace kiln::stand_in
