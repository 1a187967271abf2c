#include "gpu/driver/races.h"

#include <algorithm>
#include <string>

#include "gpu/driver/error.h"

namespace kiln::stand_in {
namespace {

[[noreturn]] void Race(const Order& order, const Accessors& other, const char* deed) {
  std::string who = other.time < order.block() ? "another block"
                    : other.first == other.last
                        ? absl::StrCat("thread ", other.first)
                        : absl::StrCat("threads among ", other.first, " to ", int{other.last});
  Fail(Result::kLaunchFailed, "race: ", who, " ", deed, " it, with no barrier between");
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

bool Order::PrecedesInWarp(const Accessors& earlier, int thread) const {
  if (((earlier.first ^ thread) | (earlier.last ^ thread)) >= kWarpSize) return false;
  for (int other = earlier.first; other <= earlier.last; ++other) {
    if (other != thread && seen_[thread][other % kWarpSize] <= earlier.time) return false;
  }
  return true;
}

template <typename Visit>
void Shadow::ForEachCell(Layer& layer, uint64_t offset, int bytes, Visit visit) {
  Cell* word = &layer.words[offset / 4];
  for (int left = bytes; left > 0; left -= 4, ++word) {
    if (word->writes.split && word->writes.time != layer.since) *word = {};
    if (!word->writes.split) {
      if (bytes >= 4) {
        visit(*word);
        continue;
      }
      layer.bytes.push_back({*word, *word, *word, *word});
      *word = {{.time = layer.since, .split = true}, {.time = uint32_t(layer.bytes.size() - 1)}};
    }
    Cell* cells = &layer.bytes[word->reads.time][offset % 4];
    for (int i = 0; i < std::min(bytes, 4); ++i) visit(cells[i]);
  }
}

void Shadow::Touch(const Order& order, int thread, Access access, uint64_t offset, int bytes) {
  const uint32_t since = is_shared_ ? order.block() : order.launch();
  const bool writes = IsWrite(access), strong = IsStrong(access);
  const bool invariant = access == Access::kInvariantRead;

  auto check = [&](const Cell& cell) __attribute__((always_inline)) {
    if (cell.writes.time >= since) {
      if (invariant) Fail(Result::kLaunchFailed, "race: ld.global.nc reads what its launch writes");
      if (!order.Precedes(cell.writes, thread)) Race(order, cell.writes, "wrote");
    }
    if (writes && cell.reads.time >= since) {
      if (cell.reads.invariant) Fail(Result::kLaunchFailed, "race: ld.global.nc has read it");
      if (!order.Precedes(cell.reads, thread)) Race(order, cell.reads, "read");
    }
  };
  // Another block's access is kept, since it races with whatever this one would.
  auto note = [&](Accessors& set) __attribute__((always_inline)) {
    Accessors now = {order.now(), uint16_t(thread), uint16_t(thread), invariant};
    if (set.time >= since) {
      now.invariant |= set.invariant;
      if (!order.Precedes(set, thread)) {
        if (set.time < order.block()) now.time = set.time;
        now.first = std::min<int>(set.first, thread);
        now.last = std::max<int>(set.last, thread);
      }
    }
    set = now;
  };

  Layer &own = strong ? strong_ : plain_, &other = strong ? plain_ : strong_;
  if (own.since != since) {
    own.since = since;
    own.bytes.clear();
    if (!own.words) own.words.reset(static_cast<Cell*>(std::calloc(words_, sizeof(Cell))));
    Require(own.words != nullptr, "the host has no room for shadow memory", Result::kOutOfMemory);
  }
  if (other.since == since) ForEachCell(other, offset, bytes, check);
  ForEachCell(own, offset, bytes, [&](Cell& cell) __attribute__((always_inline)) {
    if (!strong) check(cell);
    note(writes ? cell.writes : cell.reads);
  });
}

}  // namespace kiln::stand_in
