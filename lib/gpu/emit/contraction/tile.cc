#include "gpu/emit/contraction/tile.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "codegen/code/mma.h"
#include "codegen/math/elements.h"
#include "codegen/reduction.h"
#include "ir/dims.h"

namespace kiln::gpu {
namespace {

// How many of `count` parts, as square as they can be, lie along each axis.
Sizes GridOf(const Sizes& sizes, int64_t count) {
  Sizes grid = {1, 1};
  while (grid[0] * grid[1] < count) grid[sizes[0] / grid[0] >= sizes[1] / grid[1] ? 0 : 1] *= 2;
  return grid;
}

// How many of the first positions are neighbours that one access can take.
int RunOf(const Index& positions, const Panel& panel) {
  int run = 1;
  while (run < std::ssize(positions) && positions[run] == positions[0] + run) ++run;
  return std::min(run, kWidestBytes / panel.bytes());
}

// Transposed fragments hold pairs of bytes, which part into those of even and of odd positions.
bool Interleaves(const Panel& panel) { return panel.axis() == kSide && panel.bytes() == 1; }

}  // namespace

int64_t FittingLength(int64_t size, int64_t least, int64_t most) {
  while (most > least && 8 * RoundUp(size, most / 2) <= 7 * RoundUp(size, most)) most /= 2;
  return most;
}

int ThreadsFor(const Sizes& tile) {
  const int64_t area = tile[0] * tile[1];
  if (area > kMostSumsOfSmallBlock) return kBlockThreads;
  const int64_t warps = area / (kShortestSide * kShortestSide);
  return static_cast<int>(std::min<int64_t>(warps * kWarpLanes, kBlockThreads / 2));
}

Carried ForSteps(Loops& loops, const Affine& steps, const Carried& first,
                 const std::function<Carried(const Affine&, const Carried&)>& body) {
  const auto flat = [](const Carried& lists) {
    Values all;
    for (const Values& list : lists) all = Join(std::move(all), list);
    return all;
  };
  const auto apart = [&](const Values& all) {
    Carried lists = first;
    auto next = all.begin();
    for (Values& list : lists) {
      for (Value& value : list) value = *next++;
    }
    return lists;
  };
  return apart(loops.For(0, steps, flat(first), [&](const Affine& i, const Values& all) {
    return flat(body(i, apart(all)));
  }));
}

Tile::Tile(Team& team, const Factors& factors, const Panel& left, const Panel& right)
    : team_(team),
      loops_(team.loops()),
      factors_(factors),
      lane_(loops_.Opaque(team.thread() % kWarpLanes)) {
  const Sizes sizes = {left.sizes()[kSide], right.sizes()[kSide]};
  const Sizes warps = GridOf(sizes, team.threads() / kWarpLanes);
  const Index warp = Delinearize(team.thread() / kWarpLanes, {warps[0], warps[1]});
  const Sizes of_warp = {sizes[0] / warps[0], sizes[1] / warps[1]};
  for (int i : {0, 1}) sides_[i] = {sizes[i], loops_.Opaque(warp[i]) * of_warp[i]};
  if (factors.on_tensor_cores()) {
    DealFragments({&left, &right}, of_warp);
  } else {
    DealToLanes({&left, &right}, of_warp);
  }
}

// The lanes take turns in runs that one load gives, so that their loads share no bank.
void Tile::DealToLanes(const std::array<const Panel*, 2>& panels, const Sizes& of_warp) {
  const Sizes lanes = GridOf(of_warp, kWarpLanes);
  const Index lane = Delinearize(lane_, {lanes[0], lanes[1]});
  for (int i : {0, 1}) {
    const int64_t count = of_warp[i] / lanes[i], widest = kWidestBytes / panels[i]->bytes();
    const int64_t run = panels[i]->axis() == kSide ? std::min(count, widest) : 1;
    const Affine first = sides_[i].of_warp + loops_.Opaque(lane[i]) * run;
    for (int64_t j = 0; j < count; ++j)
      sides_[i].of_thread.push_back(first + j / run * lanes[i] * run + j % run);
  }
}

// Over kWidestBytes of depth.
Values Tile::MultiplyInLanes(const Panel& left, const Panel& right, const Affine& depth,
                             Values sums) const {
  const int terms = kWidestBytes / left.bytes();
  // By term, then by position.
  const auto load = [&](const Panel& panel, const Index& positions) {
    const bool along_depth = panel.axis() == kDepth;
    const int run = along_depth ? terms : RunOf(positions, panel);
    std::vector factors(terms, Values(positions.size()));
    for (int k = 0; k < terms; k += along_depth ? run : 1) {
      for (size_t i = 0; i < positions.size(); i += along_depth ? 1 : run) {
        const Value vector = panel.Load({positions[i], depth + k}, run);
        for (int j = 0; j < run; ++j)
          (along_depth ? factors[k + j][i] : factors[k][i + j]) = Lane(vector, j);
      }
    }
    return factors;
  };
  const auto rows = load(left, sides_[0].of_thread), columns = load(right, sides_[1].of_thread);
  for (int k = 0; k < terms; ++k) {
    auto sum = sums.begin();
    for (Value a : rows[k]) {
      for (Value b : columns[k]) *sum = codegen::AddProduct(*sum, a, b), ++sum;
    }
  }
  return sums;
}

void Tile::DealFragments(const std::array<const Panel*, 2>& panels, const Sizes& of_warp) {
  const Affine pair = loops_.Opaque(lane_ % 4) * 2;
  const std::array<Index, 2> in_fragment = {Index{lane_ / 4}, Index{pair, pair + 1}};
  for (int i : {0, 1}) {
    for (int64_t first = 0; first < of_warp[i]; first += kShortestSide) {
      for (int half : {0, 1}) {
        for (const Affine& at : in_fragment[i]) {
          const Affine within = Interleaves(*panels[i]) ? at * 2 + half : at + half * 8;
          sides_[i].of_thread.push_back(sides_[i].of_warp + first + within);
        }
      }
    }
  }
}

// The four of kShortestSide by kFragmentBytes, in the order that an mma wants in its registers: the
// halves of the rows are neighbours, but for columns those of the depth are.
Values Tile::LoadFragments(const Panel& panel, int operand, int64_t first,
                           const Affine& first_depth) const {
  const int64_t half_depth = kFragmentBytes / 2 / panel.bytes();
  const auto half_of = [&](int axis, const auto& fragment) {
    return axis == operand ? fragment % 2 : fragment / 2;
  };
  const auto at = [&](const Affine& side, const Affine& depth) {
    return Position{sides_[operand].of_warp + first + side, first_depth + depth};
  };
  const Affine row = lane_ % 8, half = half_of(kSide, lane_ / 8);
  const Affine depth = half_of(kDepth, lane_ / 8) * half_depth;
  if (panel.axis() == kDepth)
    return nvptx::LoadFragments(panel.Address(at(half * 8 + row, depth)), /*transposes=*/false);
  if (panel.bytes() == 2)
    return nvptx::LoadFragments(panel.Address(at(half * 8, depth + row)), /*transposes=*/true);
  Values fragments;
  if (panel.bytes() == 4) {
    for (int i = 0; i < 4; ++i) {
      const Position word =
          at(lane_ / 4 + half_of(kSide, i) * 8, lane_ % 4 + half_of(kDepth, i) * half_depth);
      fragments.push_back(Bitcast(panel.Load(word, 1), Scalar::kU32));
    }
    return fragments;
  }
  // Two words give a lane four steps of the depth, with two bytes of each.
  const Values words = nvptx::LoadFragments(
      panel.Address(at(0, depth + row / 2 * 4 + half * 2 + row % 2)), /*transposes=*/true);
  for (int i = 0; i < 4; ++i) {
    const Value picks =
        team_.code().Integer(Scalar::kU32, half_of(kSide, i) == 0 ? 0x6420 : 0x7531);
    const int of_side = 1 << operand;
    fragments.push_back(nvptx::Intrinsic(team_.code(), "prmt", {Scalar::kU32},
                                         {words[i & ~of_side], words[i | of_side], picks})[0]);
  }
  return fragments;
}

// Over kFragmentBytes of depth.
Values Tile::MultiplyFragments(const Panel& left, const Panel& right, const Affine& depth,
                               Values sums) const {
  const int64_t height = std::ssize(sides_[0].of_thread), width = std::ssize(sides_[1].of_thread);
  std::vector<Values> columns;
  for (int64_t j = 0; j < width / 4; ++j) {
    const Values both = LoadFragments(right, 1, j * kShortestSide, depth);
    for (int half : {0, 1}) columns.push_back({both[2 * half], both[2 * half + 1]});
  }
  for (int64_t i = 0; i < height / 2; ++i) {
    const Values rows = LoadFragments(left, 0, i * kShortestSide, depth);
    for (int64_t j = 0; j < width / 2; ++j) {
      const int64_t first = 2 * (i * width + j);
      const Dims places = {first, first + 1, first + width, first + width + 1};
      const Values next = nvptx::MultiplyFragments(factors_.left, factors_.right, rows, columns[j],
                                                   Pick(sums, places));
      for (size_t k = 0; k < places.size(); ++k) sums[places[k]] = next[k];
    }
  }
  return sums;
}

Values Tile::Zeros() const {
  return Values(sides_[0].of_thread.size() * sides_[1].of_thread.size(),
                team_.code().Integer(codegen::RegisterScalar(factors_.sum), 0));
}

Values Tile::Multiply(const Panel& left, const Panel& right, int64_t depth,
                      const Values& sums) const {
  const bool is_mma = factors_.on_tensor_cores();
  const int64_t step = (is_mma ? kFragmentBytes : kWidestBytes) / left.bytes();
  const int64_t steps = depth / step, ops = std::ssize(sums) * (is_mma ? 1 : step);
  const int64_t unrolled = std::gcd(steps, std::max<int64_t>(kUnrolledProducts / ops, 1));
  return loops_.For(0, steps / unrolled, sums, [&](const Affine& trip, Values next) {
    for (int64_t i = 0; i < unrolled; ++i) {
      const Affine first = (trip * unrolled + i) * step;
      next = is_mma ? MultiplyFragments(left, right, first, next)
                    : MultiplyInLanes(left, right, first, next);
    }
    return next;
  });
}

Values Tile::Scale(Values sums, const Buffer& factors) const {
  auto sum = sums.begin();
  for (const Affine& row : sides_[0].of_thread) {
    const Value factor = loops_.Load(factors, row);
    for (size_t j = 0; j < sides_[1].of_thread.size(); ++j, ++sum) *sum = *sum * factor;
  }
  return sums;
}

void Tile::Spill(const Values& sums, const Panel& panel) const {
  const Index &rows = sides_[0].of_thread, &columns = sides_[1].of_thread;
  const bool along_rows = panel.axis() == 1;
  const int run = RunOf(sides_[panel.axis()].of_thread, panel);
  for (size_t i = 0; i < rows.size(); i += along_rows ? 1 : run) {
    for (size_t j = 0; j < columns.size(); j += along_rows ? run : 1) {
      Values neighbours;
      for (int k = 0; k < run; ++k)
        neighbours.push_back(sums[i * columns.size() + j + k * (along_rows ? 1 : columns.size())]);
      panel.Store({rows[i], columns[j]}, Concatenate(neighbours));
    }
  }
}

void Tile::Store(const Values& sums, const Matrix& result, const Position& corner) const {
  AffineContext& context = loops_.context();
  const auto offset = [&](const Position& at) {
    return Linearize(result.index(at), result.op.dims());
  };
  const Index any = context.Variables({result.sizes[0], result.sizes[1]});
  const int axis = offset({any[0], any[1]}).FactorOf(any[0]) == 1 ? 0 : 1;
  const Panel panel(team_, factors_.sum, {sides_[0].size, sides_[1].size}, axis);
  Spill(sums, panel);
  team_.Sync();
  const Deal deal(team_, panel, result.RunAlong(axis, factors_.sum, context));
  loops_.For(0, deal.rounds(), [&](const Affine& round) {
    const Position within = deal.At(round);
    Position at = {corner[0] + within[0], corner[1] + within[1]};
    const Conditions inside = {Affine(result.sizes[0] - 1) - at[0],
                               Affine(result.sizes[1] - 1) - at[1]};
    at[axis] = at[axis] + context.Lane(deal.width());
    const auto store = [&] {
      team_.generator().Give(*result.given, panel.Load(within, deal.width()));
      team_.Store(team_.results()[0], offset(at),
                  team_.generator().EvaluateOne(result.op, result.index(at)));
      return Values{};
    };
    loops_.Where(inside, store, {});
  });
}

}  // namespace kiln::gpu
