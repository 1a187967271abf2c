// Moves and selections of bits, and conversions of addresses.
#include "gpu/driver/decoder.h"
#include "gpu/driver/memory.h"

namespace kiln::stand_in {
namespace {

// In braces, the first element has the lowest bits.
void DecodeMov(Decoder& d) {
  const int bits = 8 * d.TakeType().Bytes();
  const std::vector<Operand> to = d.Elements(0), from = d.Elements(1);
  d.Expect(!from.empty());
  Slot whole = d.Read(from.back());
  for (int i = int(from.size()) - 2; i >= 0; --i) {
    auto append = [](uint64_t high, uint64_t low, int bits) {
      return high << bits | low << (64 - bits) >> (64 - bits);
    };
    whole = d.Apply(append, whole, d.Read(from[i]), d.Constant(bits / from.size()));
  }
  for (size_t i = 0; i < to.size(); ++i) {
    auto shift = [](uint64_t a, int count) { return a >> count; };
    d.Assign(to[i], i == 0 ? whole : d.Apply(shift, whole, d.Constant(i * bits / to.size())));
  }
}

void DecodeCvta(Decoder& d) {
  const Space space = d.TakeSpace();
  const uint64_t window = space == Space::kShared                            ? kSharedWindow
                          : space == Space::kLocal || space == Space::kParam ? kLocalWindow
                                                                             : 0;
  d.Expect(d.TakeType().bits == 64);
  auto add = [](uint64_t a, uint64_t b) { return a + b; };
  d.Out(d.Apply(add, d.In(1), d.Constant(d.Take("to") ? -window : window)));
}

}  // namespace

bool DecodeMove(Decoder& d) {
  if (d.Is("mov")) {
    DecodeMov(d);
  } else if (d.Is("selp")) {
    d.TakeType();
    d.Compute([](uint64_t a, uint64_t b, bool first) { return first ? a : b; });
  } else if (d.Is("cvta")) {
    DecodeCvta(d);
  } else {
    return false;
  }
  return true;
}

}  // namespace kiln::stand_in
