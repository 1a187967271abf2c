#include "gpu/driver/races.h"

#include <algorithm>
#include <string>

#include "gpu/driver/error.h"

namespace kiln::stand_in {
namespace {

[[noreturn, gnu::cold, gnu::noinline]] void Race(const Order& order, const Accessors& other,
                                                 const char* deed) {
  std::string who = other.time < order.block() ? "another block"
                    : other.first == other.last
                        ? absl::StrCat("thread ", other.first)
                        : absl::StrCat("threads among ", other.first, " to ", int{other.last});
  Fail(Result::kLaunchFailed, "race: ", who, " ", deed, " it, with no barrier between");
}

// Here and below, what happened before `since` is forgotten.
template <Access kAccess>
void Check(const Order& order, uint32_t since, int thread, const Accessors& writes,
           const Accessors& reads) {
  if (writes.time >= since) {
    if (kAccess == Access::kInvariantRead) {
      Fail(Result::kLaunchFailed, "race: ld.global.nc reads what its launch writes");
    }
    if (!order.Precedes(writes, thread)) Race(order, writes, "wrote");
  }
  if (IsWrite(kAccess) && reads.time >= since) {
    if (reads.invariant) Fail(Result::kLaunchFailed, "race: ld.global.nc has read it");
    if (!order.Precedes(reads, thread)) Race(order, reads, "read");
  }
}

// Another block's time is kept, since its access races with whatever this one would.
template <Access kAccess>
void Note(const Order& order, uint32_t since, int thread, Accessors& set) {
  if (set.time < since) set = {};
  if (set.time == 0 || order.Precedes(set, thread)) {
    set.time = order.now();
    set.first = set.last = thread;
  } else if (set.time >= order.block()) {
    set.time = order.now();
    set.first = std::min<int>(set.first, thread);
    set.last = std::max<int>(set.last, thread);
  }
  if (kAccess == Access::kInvariantRead) set.invariant = true;
}

}  // namespace

uint32_t Order::Tick() {
  Require(now_ != UINT32_MAX, "the stand-in cannot count more barriers", Result::kNotSupported);
  return ++now_;
}

void Order::WarpBarrier(int warp, uint32_t lanes) {
  Tick();
  auto* seen = &seen_[warp * kWarpSize];
  std::array<uint32_t, kWarpSize> joined = {};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    if (!(lanes >> lane & 1)) continue;
    for (int i = 0; i < kWarpSize; ++i) joined[i] = std::max(joined[i], seen[lane][i]);
    joined[lane] = now_;
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    if (lanes >> lane & 1) seen[lane] = joined;
  }
}

[[gnu::noinline]] bool Order::PrecedesInWarp(const Accessors& earlier, int thread) const {
  for (int other = earlier.first; other <= earlier.last; ++other) {
    if (other != thread && seen_[thread][other % kWarpSize] <= earlier.time) return false;
  }
  return true;
}

[[gnu::noinline]] void Shadow::Restart(Layer& layer, uint32_t since) {
  layer.since = since;
  layer.bytes.clear();
  if (!layer.words) layer.words.reset(static_cast<Cell*>(std::calloc(words_, sizeof(Cell))));
  Require(layer.words != nullptr, "the host has no room for shadow memory", Result::kOutOfMemory);
}

[[gnu::noinline]] Shadow::Cell* Shadow::Split(Layer& layer, Cell& word) {
  if (!word.writes.split || word.writes.time != layer.since) {
    Cell each = word.writes.split ? Cell() : word;
    word = {{.time = layer.since, .split = true}, {.time = uint32_t(layer.bytes.size())}};
    layer.bytes.push_back({each, each, each, each});
  }
  return layer.bytes[word.reads.time].data();
}

template <typename Visit>
void Shadow::ForEachCell(Layer& layer, uint64_t offset, int bytes, Visit visit) {
  Cell* word = &layer.words[offset / 4];
  if (bytes == 4 && !word->writes.split) [[likely]]
    return visit(*word);
  for (int left = bytes; left > 0; left -= 4, ++word) {
    if (bytes >= 4 && word->writes.split && word->writes.time != layer.since) *word = {};
    const bool whole = bytes >= 4 && !word->writes.split;
    Cell* cell = whole ? word : Split(layer, *word) + offset % 4;
    for (int count = whole ? 1 : std::min(bytes, 4); count > 0; --count) visit(*cell++);
  }
}

template <Access kAccess>
[[gnu::flatten]] void Shadow::Touch(const Order& order, int thread, uint64_t offset, int bytes) {
  const uint32_t since = is_shared_ ? order.block() : order.launch();
  Layer &own = IsStrong(kAccess) ? strong_ : plain_, &other = IsStrong(kAccess) ? plain_ : strong_;
  if (own.since != since) Restart(own, since);
  if (other.since == since) [[unlikely]] {
    ForEachCell(other, offset, bytes,
                [&](Cell& cell) { Check<kAccess>(order, since, thread, cell.writes, cell.reads); });
  }
  ForEachCell(own, offset, bytes, [&](Cell& cell) {
    if (!IsStrong(kAccess)) Check<kAccess>(order, since, thread, cell.writes, cell.reads);
    Note<kAccess>(order, since, thread, IsWrite(kAccess) ? cell.writes : cell.reads);
  });
}

void Shadow::Touch(const Order& order, int thread, Access access, uint64_t offset, int bytes) {
  using enum Access;
  if (access == kRead) return Touch<kRead>(order, thread, offset, bytes);
  if (access == kWrite) return Touch<kWrite>(order, thread, offset, bytes);
  if (access == kInvariantRead) return Touch<kInvariantRead>(order, thread, offset, bytes);
  if (access == kStrongRead) return Touch<kStrongRead>(order, thread, offset, bytes);
  Touch<kStrongWrite>(order, thread, offset, bytes);
}

}  // namespace kiln::stand_in
