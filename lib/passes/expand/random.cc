// The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3",
// with their words in the places where XLA puts them.
#include <algorithm>
#include <numbers>
#include <string>

#include "ir/float_format.h"
#include "passes/expand/expansions.h"

namespace kiln::formula {
namespace {

using enum ElementType;

Value Low(Value x) { return Convert(x, kU32); }
Value High(Value x) { return Convert(x >> 32, kU32); }
Value Joined(Value low, Value high) { return Convert(low, kU64) | Convert(high, kU64) << 32; }

// `first` and the numbers after it, in row-major order.
Value Counters(Value first, const Dims& dims) {
  const Value offsets = Iota(*first.builder, Shape(kU64, {Product(dims)}), 0);
  return Broadcast(first, dims) + Reshape(offsets, dims);
}

// The high word of a 128-bit counter, after its low word has gone from `before` to `after`.
Value Carried(Value high, Value before, Value after) {
  return Broadcast(high, after.dims()) + Convert(after < Broadcast(before, after.dims()), kU64);
}

// ThreeFry 2x32-20.
Values ThreeFry(Value key, Value counters) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  Values keys = {Low(key), High(key)};
  keys.push_back(keys[0] ^ keys[1] ^ 0x1BD11BDA);
  auto spread = [&](Value scalar) { return Broadcast(scalar, counters.dims()); };
  Value a = Low(counters) + spread(keys[0]), b = High(counters) + spread(keys[1]);
  for (int group = 1; group <= 5; ++group) {
    for (int round = 0; round < 4; ++round) {
      const int rotation = kRotations[(group - 1) % 2 * 4 + round];
      a = a + b;
      b = (b << rotation | b >> (32 - rotation)) ^ a;
    }
    a = a + spread(keys[group % 3]);
    b = b + spread(keys[(group + 1) % 3] + group);
  }
  return {a, b};
}

// Philox 4x32-10.
Values Philox(Value key, Value low_counters, Value high_counters) {
  Value k0 = Low(key), k1 = High(key);
  Values x = {Low(low_counters), High(low_counters), Low(high_counters), High(high_counters)};
  const Value m0 = Like(x[0], 0xD2511F53), m1 = Like(x[0], 0xCD9E8D57);
  for (int round = 0; round < 10; ++round) {
    x = {Apply(Opcode::kMulHi, {x[2], m1}) ^ x[1] ^ Broadcast(k0, m0.dims()), x[2] * m1,
         Apply(Opcode::kMulHi, {x[0], m0}) ^ x[3] ^ Broadcast(k1, m0.dims()), x[0] * m0};
    k0 = k0 + 0x9E3779B9;
    k1 = k1 + 0xBB67AE85;
  }
  return x;
}

struct Draw {
  Value bits;  // u32, or u64 if asked for.
  int64_t blocks;
};

// Makes `words` neighbours along `dimension`, and keeps the first `size` elements of it.
Value Interleave(const Values& words, int64_t dimension, int64_t size) {
  if (words[0].op == nullptr) return words[0];
  Dims dims = words[0].dims();
  dims[dimension] *= std::ssize(words);
  return Slice(Reshape(Stack(words, dimension + 1), dims), dimension, 0, size);
}

Draw DrawThreeFry(Value key, Value counter, Dims dims, bool is_64_bit) {
  if (is_64_bit) {
    const Values words = ThreeFry(key, Counters(counter, dims));
    return {Joined(words[0], words[1]), Product(dims)};
  }
  if (dims.empty()) dims = {1};
  auto halved = std::find_if(dims.begin(), dims.end(), [](int64_t size) { return size % 2 == 0; });
  if (halved == dims.end()) halved = std::max_element(dims.begin(), dims.end());
  const int64_t size = *halved;
  *halved = CeilDiv(size, 2);
  return {Interleave(ThreeFry(key, Counters(counter, dims)), halved - dims.begin(), size),
          Product(dims)};
}

Draw DrawPhilox(Value key, Value low, Value high, int64_t count, bool is_64_bit) {
  const int64_t blocks = CeilDiv(count, is_64_bit ? 2 : 4);
  const Value counters = Counters(low, {blocks});
  Values words = Philox(key, counters, Carried(high, low, counters));
  if (is_64_bit) words = {Joined(words[0], words[1]), Joined(words[2], words[3])};
  return {Interleave(words, 0, count), blocks};
}

// The context's 128-bit counter, low word first, which then advances by `delta`.
Value TakeState(Builder& builder, int64_t delta) {
  const CustomCallAttrs attrs = {.target = "kiln.rng_state",
                                 .backend_config = std::to_string(static_cast<uint64_t>(delta)),
                                 .has_side_effect = true};
  return {&builder, builder.Make(Opcode::kCustomCall, Shape(kU64, {2}), {}, attrs)};
}

// In [0, 1).
Value Fraction(Value bits) { return Convert(bits >> 11, kF64) * 0x1p-53; }

}  // namespace

// The state is a key, a counter and, for Philox, perhaps the counter's high word.
Expanded ExpandRngBitGenerator(const Site& site) {
  const Shape& shape = site.shape().elements()[1];
  const int bits = BitWidth(shape.type());
  const bool is_philox =
      site.attrs<RngBitGeneratorAttrs>().algorithm != RngBitGeneratorAttrs::Algorithm::kThreeFry;
  Values state;
  for (int64_t i = 0; i < site.operand(0).dims()[0]; ++i) {
    state.push_back(SliceAt(site.operand(0), 0, i));
  }
  const bool has_high = state.size() == 3;
  const Value key = state[0], counter = state[1], high = has_high ? state[2] : key;
  const Draw draw = is_philox ? DrawPhilox(key, counter, high, shape.element_count(), bits == 64)
                              : DrawThreeFry(key, counter, shape.dims(), bits == 64);
  state[1] = counter + draw.blocks;
  if (is_philox && has_high) state[2] = Carried(high, counter, state[1]);
  const Value words = Convert(Reshape(draw.bits, shape.dims()), UnsignedType(bits));
  return Tuple(site.builder, {Stack(state, 0), BitcastConvert(words, shape.type())});
}

// Each element has two 64-bit numbers, of which a uniform distribution uses one.
Expanded ExpandRng(const Site& site) {
  const Shape& shape = site.shape();
  const int64_t count = shape.element_count();
  const Value state = TakeState(site.builder, count);
  const Value low = SliceAt(state, 0, 0), high = SliceAt(state, 0, 1);
  auto draw = [&](int64_t total) { return DrawPhilox(Like(low, 0), low, high, total, true).bits; };
  auto parameter = [&](int64_t i, ElementType type) {
    return Broadcast(Convert(site.operand(i), type), {count});
  };
  auto finish = [&](Value x) { return Reshape(Convert(x, shape.type()), shape.dims()); };

  if (!IsFloat(shape.type())) {
    const Value least = parameter(0, kU64), range = parameter(1, kU64) - least;
    return finish(least + Apply(Opcode::kRemainder, {draw(count), Max(range, 1)}));
  }
  const Value a = parameter(0, kF64), b = parameter(1, kF64);
  if (site.attrs<RngAttrs>().distribution == RngAttrs::Distribution::kUniform) {
    // Rounding must not reach the limit.
    const Value x = finish(a + (b - a) * Fraction(draw(count)));
    return Select(Equal(x, finish(b)), finish(a), x);
  }
  const Value fractions = Fraction(draw(2 * count));
  const Value radius = Sqrt(-2 * Apply(Opcode::kLog, {1 - Slice(fractions, 0, 0, count)}));
  const Value angle = 2 * std::numbers::pi * Slice(fractions, 0, count, 2 * count);
  return finish(a + b * (radius * Apply(Opcode::kCos, {angle})));
}

Expanded ExpandRngState(const Site& site) {
  return TakeState(site.builder, site.attrs<RngStateAttrs>().delta);
}

}  // namespace kiln::formula
