// What the lanes of a mask do together. Only bar.warp.sync orders their accesses to memory.
// Operands: the mask, the result, a second result, then the sources.
#include <algorithm>

#include "gpu/driver/block.h"
#include "gpu/driver/decoder.h"

namespace kiln::stand_in {
namespace {

enum { kMask, kResult, kFlag, kSource };

template <Collective kCollective>
const Step* Meet(const Step& step, uint64_t* slots, Thread& thread) {
  return thread.block->MeetInWarp(thread, kCollective, slots[step.slots[kMask]], false);
}

template <typename F>
void ForEachLane(uint32_t lanes, F f) {
  for (; lanes; lanes &= lanes - 1) f(std::countr_zero(lanes));
}

// A source may be a destination too, so they are read first. A lane outside the mask gives poison.
std::array<uint64_t, kWarpSize> Sources(Thread* warp, uint32_t lanes) {
  std::array<uint64_t, kWarpSize> values;
  values.fill(kPoison);
  ForEachLane(lanes, [&](int lane) { values[lane] = warp[lane][kSource]; });
  return values;
}

void Synchronize(Thread* warp, uint32_t lanes) {
  warp->block->order().WarpBarrier(warp->index / kWarpSize, lanes);
}

enum ShuffleMode { kUp, kDown, kButterfly, kIndex };
template <ShuffleMode kMode>
void Shuffle(Thread* warp, uint32_t lanes) {
  const auto values = Sources(warp, lanes);
  ForEachLane(lanes, [&](int lane) {
    Thread& thread = warp[lane];
    int b = thread[kSource + 1] & 31, clamp = thread[kSource + 2] & 31;
    int segment = thread[kSource + 2] >> 8 & 31, bound = (lane & segment) | (clamp & ~segment);
    int from = kMode == kUp          ? lane - b
               : kMode == kDown      ? lane + b
               : kMode == kButterfly ? lane ^ b
                                     : (lane & segment) | (b & ~segment);
    bool in_range = kMode == kUp ? from >= bound : from <= bound;
    thread[kResult] = values[in_range ? from : lane];
    thread[kFlag] = in_range;
  });
}

enum VoteMode { kAll, kAny, kUniform, kBallot };
template <VoteMode kMode>
void Vote(Thread* warp, uint32_t lanes) {
  uint32_t yes = 0;
  ForEachLane(lanes,
              [&](int lane) { yes |= uint32_t{FromSlot<bool>(warp[lane][kSource])} << lane; });
  uint32_t result =
      std::array<uint32_t, 4>{yes == lanes, yes != 0, yes == lanes || !yes, yes}[kMode];
  ForEachLane(lanes, [&](int lane) { warp[lane][kResult] = result; });
}

template <typename T, bool kWhole>
void Match(Thread* warp, uint32_t lanes) {
  const auto values = Sources(warp, lanes);
  ForEachLane(lanes, [&](int lane) {
    uint32_t same = 0;
    ForEachLane(lanes, [&](int i) { same |= uint32_t{T(values[i]) == T(values[lane])} << i; });
    warp[lane][kResult] = kWhole && same != lanes ? 0 : same;
    warp[lane][kFlag] = same == lanes;
  });
}

// The second source says how, in the order of the modifiers.
template <typename T>
void Reduce(Thread* warp, uint32_t lanes) {
  Thread& first = warp[std::countr_zero(lanes)];
  T a = first[kSource];
  ForEachLane(lanes & (lanes - 1),
              [&](int lane) {
                T b = warp[lane][kSource];
                a = std::array<T, 6>{T(uint32_t(a) + b),
                                     std::min(a, b),
                                     std::max(a, b),
                                     a & b,
                                     a | b,
                                     a ^ b}[first[kSource + 1]];
              });
  ForEachLane(lanes, [&](int lane) { warp[lane][kResult] = a; });
}

// The instruction's operands are its results, `sources` values and the mask.
Step Operands(Decoder& d, int sources) {
  d.Expect(d.Take("sync"));
  const std::vector<Operand> results = d.Elements(0);
  Slot flag = results.size() > 1 ? d.Register(results[1]) : kSinkSlot;
  Step step = {.slots = {d.In(sources + 1), d.Register(results[0]), flag}};
  for (int i = 0; i < sources; ++i) step.slots[kSource + i] = d.In(i + 1);
  return step;
}

int TakeMode(Decoder& d, std::initializer_list<std::string_view> modes) {
  int mode = d.TakeOneOf(modes);
  d.Expect(mode >= 0);
  return mode;
}

}  // namespace

bool DecodeWarp(Decoder& d) {
  if (d.Is("bar") && d.Take("warp") && d.Take("sync")) {
    d.Emit({Meet<Synchronize>, {d.In(0)}});
    return true;
  }
  if (!d.Is("shfl") && !d.Is("vote") && !d.Is("match") && !d.Is("redux")) return false;
  const Type type = d.TakeType();
  Step step = Operands(d, d.Is("shfl") ? 3 : 1);
  if (d.Is("shfl")) {
    step.run = std::array{Meet<Shuffle<kUp>>, Meet<Shuffle<kDown>>, Meet<Shuffle<kButterfly>>,
                          Meet<Shuffle<kIndex>>}[TakeMode(d, {"up", "down", "bfly", "idx"})];
  } else if (d.Is("vote")) {
    step.run = std::array{Meet<Vote<kAll>>, Meet<Vote<kAny>>, Meet<Vote<kUniform>>,
                          Meet<Vote<kBallot>>}[TakeMode(d, {"all", "any", "uni", "ballot"})];
  } else if (d.Is("match")) {
    step.run = std::array{
        Meet<Match<uint32_t, false>>, Meet<Match<uint32_t, true>>, Meet<Match<uint64_t, false>>,
        Meet<Match<uint64_t, true>>}[TakeMode(d, {"any", "all"}) + 2 * (type.bits == 64)];
  } else {
    d.Expect(!type.IsFloat());
    step.run = type.kind == Type::kSigned ? Meet<Reduce<int32_t>> : Meet<Reduce<uint32_t>>;
    step.slots[kSource + 1] = d.Constant(TakeMode(d, {"add", "min", "max", "and", "or", "xor"}));
  }
  d.Emit(step);
  return true;
}

}  // namespace kiln::stand_in
