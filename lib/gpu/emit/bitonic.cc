// Batcher's bitonic network, in the form where every comparison puts the lesser element first. So
// rows need no real padding: what lies past the end would never move.
//
// A phase makes sorted runs of twice the length. Its first step compares each element with its
// mirror image in the run, and the others with the element that differs in one bit of its place,
// from the highest down. A block takes a tile of the elements that differ in some bits, and does
// the steps of all those bits in shared memory.
#include <algorithm>
#include <bit>

#include "codegen/math/elements.h"
#include "gpu/emit/sorting.h"
#include "ir/dims.h"
#include "kiln/formula.h"

namespace kiln::gpu {
namespace {

int64_t BitsFor(int64_t count) { return std::bit_width(static_cast<uint64_t>(count - 1)); }

// One launch. It does the `steps` highest bits of places below `top`, in tiles that are filled up
// with the lowest bits. The first does all the phases that fit in a tile. Each field has a byte of
// the launch's argument.
template <typename T>
struct Pass {
  T top, steps, mirrors, is_first, is_last;
};

int64_t Pack(const Pass<int64_t>& p) {
  return p.top | p.steps << 8 | p.mirrors << 16 | p.is_first << 24 | p.is_last << 32;
}

Pass<Value> Unpack(Value packed, Scalar type) {
  const auto field = [&](int i) { return Cast((packed >> (8 * i)) & 0xFF, type); };
  const auto flag = [&](int i) { return NotEqual(field(i), 0); };
  return {field(0), field(1), flag(2), flag(3), flag(4)};
}

// An element is its keys and then its position, which is negative past the end of a row.
using Read = std::function<Values(Team&, const Affine& row, const Affine& place)>;
using Write = std::function<void(Team&, const Affine& row, const Affine& place, const Values&)>;

Values LoadElement(Loops& loops, const std::vector<Buffer>& arrays, const Affine& offset) {
  Values element;
  for (const Buffer& array : arrays) element.push_back(loops.LoadBits(array, offset));
  return element;
}

void StoreElement(Loops& loops, const std::vector<Buffer>& arrays, const Affine& offset,
                  const Values& element) {
  for (size_t i = 0; i < arrays.size(); ++i) loops.StoreBits(arrays[i], offset, element[i]);
}

class Network {
 public:
  Network(Launches& launches, const Sorting& sorting)
      : launches_(launches), sorting_(sorting), types_(sorting.key_types) {
    types_.push_back(formula::IndexType(2 * sorting.length));
    index_type_ = codegen::MemoryScalar(types_.back());
    int64_t bytes = 0;
    for (ElementType type : types_) bytes += ByteWidth(type);
    const int64_t fitting = std::clamp<int64_t>(kSortBytes / bytes, 2 * kWarpLanes, kSortTile);
    most_bits_ = BitsFor(fitting + 1) - 1;
  }

  void Emit() {
    Read read = [&](Team& team, const Affine& row, const Affine& position) {
      return Join(sorting_.keys(team, row, position),
                  Values{Cast(team.loops().Emit(position), index_type_)});
    };
    const int64_t tile = int64_t{1} << most_bits_, kept = sorting_.kept;
    int64_t length = sorting_.length;
    // An element that is not among the first of its own tile is not among those of the row.
    while (length > tile && 2 * kept <= tile) {
      const int64_t left = length / tile * kept + std::min(length % tile, kept);
      const auto [read_left, write_left] = InScratch(left);
      Run(length, {{most_bits_, most_bits_, 1, 1, 1}}, read,
          [&, &write = write_left](Team& team, const Affine& row, const Affine& place,
                                   const Values& element) {
            team.loops().If(Affine(kept - 1) - place % tile,
                            [&] { write(team, row, place / tile * kept + place % tile, element); });
          });
      read = read_left;
      length = left;
    }
    Run(length, PassesFor(length), read,
        [&](Team& team, const Affine& row, const Affine& place, const Values& element) {
          const Affine position = team.loops().Name(element.back(), 0, sorting_.length - 1);
          team.loops().If(Affine(kept - 1) - place, [&] {
            sorting_.store(team, row, place, position, {element.begin(), element.end() - 1});
          });
        });
  }

 private:
  std::vector<Pass<int64_t>> PassesFor(int64_t length) const {
    const int64_t bits = std::clamp<int64_t>(BitsFor(length), 1, most_bits_);
    const int64_t most_steps = bits - BitsFor(kSortRun);
    std::vector<Pass<int64_t>> passes = {{bits, bits, 1, 1, 0}};
    for (int64_t phase = bits + 1; phase <= BitsFor(length); ++phase) {
      for (int64_t top = phase; top > bits; top -= most_steps)
        passes.push_back({top, std::min(top - bits, most_steps), top == phase, 0, 0});
      passes.push_back({bits, bits, 0, 0, 0});
    }
    passes.back().is_last = 1;
    return passes;
  }

  std::pair<Read, Write> InScratch(int64_t length) {
    std::vector<Scratch> scratch;
    for (ElementType type : types_)
      scratch.push_back(launches_.Reserve(type, sorting_.rows * length));
    const auto arrays = [this, scratch] {
      std::vector<Buffer> buffers;
      for (const Scratch& array : scratch) buffers.push_back(launches_.BufferOf(array));
      return buffers;
    };
    return {[=](Team& team, const Affine& row, const Affine& place) {
              return LoadElement(team.loops(), arrays(), row * length + place);
            },
            [=](Team& team, const Affine& row, const Affine& place, const Values& element) {
              StoreElement(team.loops(), arrays(), row * length + place, element);
            }};
  }

  // One kernel serves all the passes. A block takes several tiles if they are small.
  void Run(int64_t length, const std::vector<Pass<int64_t>>& passes, const Read& read,
           const Write& write) {
    const bool is_alone = passes.size() == 1;
    const int64_t bits = passes[0].top, tile = int64_t{1} << bits;
    const int64_t tiles_of_row = is_alone ? CeilDiv(length, tile) : 1LL << (BitsFor(length) - bits);
    const int64_t tiles = sorting_.rows * tiles_of_row;
    const int64_t room =
        int64_t{1} << std::clamp(BitsFor(tiles * tile), bits,
                                 std::max(bits, std::min(most_bits_, BitsFor(2 * kBlockThreads))));
    const auto between = is_alone ? std::pair(read, write) : InScratch(length);

    const auto body = [&](Team& team) {
      Loops& loops = team.loops();
      const Pass<Value> pass =
          Unpack(is_alone ? team.code().Index(Pack(passes[0])) : launches_.argument(), index_type_);
      std::vector<Buffer> shared;
      for (ElementType type : types_) shared.push_back(team.Shared(type, room));
      team.ForBlocks(CeilDiv(tiles * tile, room), [&](const Affine& block) {
        // Copies the elements that exist, with `outer` in the first or the last pass.
        using Copy = std::function<void(const Affine& slot, const Affine& row, const Affine& place,
                                        bool outer)>;
        const auto copy_all = [&](Value is_outer, const Copy& copy) {
          team.ForThreadsOfBlock(room, [&](const Affine& slot) {
            const Affine number = block * (room / tile) + slot / tile;
            const Value place = PlaceOf(pass, bits, Narrow(loops, number % tiles_of_row),
                                        Narrow(loops, slot % tile));
            loops.If((loops.Emit(number) < tiles) & (place < length), [&] {
              const Affine row = number / tiles_of_row, at = loops.Name(place, 0, length - 1);
              if (is_alone) return copy(slot, row, at, true);
              loops.If(is_outer, [&] { copy(slot, row, at, true); });
              loops.If(~is_outer, [&] { copy(slot, row, at, false); });
            });
          });
        };
        team.ForThreadsOfBlock(room, [&](const Affine& slot) {
          loops.StoreBits(shared.back(), slot, team.code().Integer(index_type_, -1));
        });
        copy_all(pass.is_first, [&](const Affine& slot, const Affine& row, const Affine& place,
                                    bool outer) {
          StoreElement(loops, shared, slot, (outer ? read : between.first)(team, row, place));
        });
        team.Sync();
        Steps(team, pass, bits, shared, room);
        copy_all(pass.is_last, [&](const Affine& slot, const Affine& row, const Affine& place,
                                   bool outer) {
          (outer ? write : between.second)(team, row, place, LoadElement(loops, shared, slot));
        });
      });
    };
    const object::Launch kernel = launches_.Kernel(BlockFor(room / 2), body);
    for (const Pass<int64_t>& pass : passes) launches_.Launch(kernel, Pack(pass));
  }

  Value Narrow(Loops& loops, const Affine& number) const {
    return Cast(loops.Emit(number), index_type_);
  }

  // Where in its row a slot of a tile lies. The tile's number gives the bits between the two
  // groups that the slot gives, and those above them. A mirror image has the middle ones flipped.
  static Value PlaceOf(const Pass<Value>& pass, int64_t bits, Value tile, Value slot) {
    const auto ones = [](Value count) { return (Like(count, 1) << count) - 1; };
    const Value low_bits = Like(slot, bits) - pass.steps, middle_bits = pass.top - bits;
    const Value is_image = pass.mirrors & (slot >= (int64_t{1} << (bits - 1)));
    const Value middle = Select(is_image, ~tile, tile) & ones(middle_bits);
    return (tile >> middle_bits << pass.top) | (slot >> low_bits << (low_bits + middle_bits)) |
           (middle << low_bits) | (slot & ones(low_bits));
  }

  void Steps(Team& team, const Pass<Value>& pass, int64_t bits, const std::vector<Buffer>& shared,
             int64_t room) const {
    Loops& loops = team.loops();
    const Value one = Like(pass.top, 1), all = Like(one, bits);
    loops.For(
        loops.Name(Select(pass.is_first, one, all), 1, bits), bits + 1, [&](const Affine& phase) {
          loops.For(0, loops.Min(phase, loops.Name(pass.steps, 1, bits)), [&](const Affine& step) {
            const Value bit = one << Narrow(loops, phase - 1 - step);
            const Value flipped =
                Select(pass.mirrors & Equal(loops.Emit(step), 0), bit + bit - 1, bit);
            team.ForThreadsOfBlock(room / 2, [&](const Affine& pair) {
              const Value number = Narrow(loops, pair), lower = number + (number & -bit);
              Order(loops, shared, loops.Name(lower, 0, room - 1),
                    loops.Name(lower ^ flipped, 0, room - 1));
            });
            team.Sync();
          });
        });
  }

  // The element that started later goes first only if it is less.
  void Order(Loops& loops, const std::vector<Buffer>& shared, const Affine& lower,
             const Affine& upper) const {
    loops.If(loops.LoadBits(shared.back(), upper) >= 0, [&] {
      const Values a = LoadElement(loops, shared, lower), b = LoadElement(loops, shared, upper);
      const Value have_crossed = b.back() < a.back();
      Values earlier, later;
      for (size_t i = 0; i + 1 < a.size(); ++i) {
        earlier.push_back(Select(have_crossed, b[i], a[i]));
        later.push_back(Select(have_crossed, a[i], b[i]));
      }
      loops.If(sorting_.less(later, earlier) ^ have_crossed, [&] {
        StoreElement(loops, shared, lower, b);
        StoreElement(loops, shared, upper, a);
      });
    });
  }

  Launches& launches_;
  const Sorting& sorting_;
  std::vector<ElementType> types_;
  Scalar index_type_;
  // Of the places in the largest tile.
  int64_t most_bits_;
};

}  // namespace

void Sort(Launches& launches, const Sorting& sorting) { Network(launches, sorting).Emit(); }

}  // namespace kiln::gpu
