// Reductions of rows and of columns.
#include <algorithm>
#include <bit>

#include "analysis/contraction.h"
#include "codegen/math/elements.h"
#include "codegen/reduction.h"
#include "gpu/code_size.h"
#include "gpu/emit/fill.h"
#include "gpu/rows.h"
#include "ir/combiner.h"
#include "ir/dims.h"

namespace kiln::gpu {
namespace {

int64_t PowerOfTwoFor(int64_t count) { return std::bit_ceil(static_cast<uint64_t>(count)); }

// A block's threads are numbered by row, then by member, and last by `side_by_side` more rows.
struct Layout {
  int64_t rows = 1, members = 1, side_by_side = 1;
};

// The order of a reduction's terms does not depend on what is fused with it.
Layout LayoutOf(const Rows& rows, const Dims& dims, int threads, bool is_grid) {
  Layout layout = {Product(Dims(dims.begin(), dims.begin() + rows.rank))};
  if (rows.reductions.empty() || threads == 1) return layout;
  // Fusion joins only reductions that are alike in these.
  const int64_t terms = Product(InnerDims(*rows.reductions[0]));
  const bool is_column = !RunsAlongTerms(*rows.reductions[0]);
  if (is_column) layout.side_by_side = std::min<int64_t>(PowerOfTwoFor(layout.rows), kWarpLanes);
  // A block that is alone does better to take all its rows at once.
  const int64_t along_terms =
      is_grid ? std::max<int64_t>(kWarpLanes, terms / kMostTerms) : kNearStride;
  const int64_t wanted =
      std::max(is_column ? 1 : along_terms, (is_grid ? kBusyThreads : threads) / layout.rows);
  layout.members = std::min({PowerOfTwoFor(wanted), PowerOfTwoFor(CeilDiv(terms, kFewestTerms)),
                             threads / layout.side_by_side});
  return layout;
}

class Groups {
 public:
  Groups(Team& team, const Fill& fill, const Rows& rows, const Layout& layout)
      : team_(team),
        loops_(team.loops()),
        fill_(fill),
        rows_(rows),
        members_(layout.members),
        side_by_side_(layout.side_by_side),
        ops_(UnrolledOpsIn(fill.value.parent())),
        row_count_(layout.rows),
        rows_of_block_(team.threads() / members_),
        in_warp_(std::min(members_, kWarpLanes / side_by_side_)),
        row_dims_(fill.dims.begin(), fill.dims.begin() + rows.rank),
        column_dims_(fill.dims.begin() + rows.rank, fill.dims.end()),
        member_(team.thread() / side_by_side_ % members_),
        own_row_(team.thread() / (side_by_side_ * members_) * side_by_side_ +
                 team.thread() % side_by_side_) {}

  void Emit() {
    team_.ForBlocks(CeilDiv(row_count_, rows_of_block_), [&](const Affine& block) {
      // Spare threads repeat the last row, since shuffles and barriers need them.
      const Affine wanted = block * rows_of_block_ + own_row_;
      const Index row = Delinearize(loops_.Min(wanted, row_count_ - 1), row_dims_);
      const Index any = fill_.At(Join(row, loops_.context().Variables(column_dims_)));
      for (const Evaluation& read : EvaluationsOf(fill_.value, any, loops_.context())) {
        if (std::ranges::count(rows_.reductions, read.op) > 0)
          team_.generator().Know(*read.op, Reduce(*read.op, read.index));
      }
      loops_.If(Affine(row_count_ - 1) - wanted, [&] { StoreRow(row); });
      for (const HloInstruction* op : rows_.reductions) team_.generator().Forget(*op);
    });
  }

 private:
  using Visit = std::function<Values(const Index& positions, const Values& carried)>;

  // How many neighbours a member takes at once, for one wide access.
  int64_t WidthFor(const Dims& dims) const {
    const bool is_wide = side_by_side_ == 1 && !dims.empty() && dims.back() % kFewestTerms == 0 &&
                         Product(dims) >= kFewestTerms * members_;
    return is_wide ? kFewestTerms : 1;
  }

  // Visits this member's share of the offsets into `dims`. The members take turns, or else each has
  // one run. Several rounds go together, so that their loads wait for memory together.
  Values ForShare(const Dims& dims, bool in_runs, Values carried, const Visit& visit) {
    const int64_t width = WidthFor(dims), count = Product(dims) / width;
    const int64_t rounds = count / members_, rest = count % members_;
    const int64_t batch =
        std::clamp<int64_t>(kMostOpsTogether / ops_, width, kMostLoadsTogether) / width;
    const Affine first = in_runs ? member_ * rounds + loops_.Min(member_, rest) : member_;
    const auto take = [&](const Affine& round, int64_t together, const Values& before) {
      Index offsets;
      for (int64_t i = 0; i < together * width; ++i)
        offsets.push_back((first + (round + i / width) * (in_runs ? 1 : members_)) * width +
                          i % width);
      return visit(offsets, before);
    };
    carried = loops_.For(0, rounds / batch, carried, [&](const Affine& i, const Values& before) {
      return take(i * batch, batch, before);
    });
    carried = take(rounds - rounds % batch, rounds % batch, carried);
    return loops_.Where(
        {Affine(rest - 1) - member_}, [&] { return take(rounds, 1, carried); }, carried);
  }

  Values Reduce(const HloInstruction& op, const Index& index) {
    Generator& generator = team_.generator();
    const bool multiplies = IsContraction(op);
    const Values initial = InitialValues(generator, op);
    const std::optional<Literal> identity = multiplies ? std::nullopt : IdentityOf(*op.callee());
    const auto add = [&](const Index& offsets, Values sums) {
      for (const Affine& offset : offsets) {
        const auto cases = generator.Cases(op, index, Delinearize(offset, InnerDims(op)));
        const auto accumulate = [&] { return AddTerms(op, sums, generator.Read(op, cases[0])); };
        if (!cases.empty()) sums = loops_.Where(cases[0].conditions, accumulate, sums);
      }
      return sums;
    };
    const Values start = identity ? Values{ElementOf(team_.code(), *identity, 0)} : initial;
    const bool keeps_order = !multiplies && !Commutes(*op.callee());
    const Values total = Total(op, ForShare(InnerDims(op), keeps_order, start, add));
    return identity ? CombineSums(op, initial, total) : total;
  }

  // The members' sums, combined in their order, in every member.
  Values Total(const HloInstruction& op, Values sums) {
    if (members_ == 1) return sums;
    for (int64_t distance = 1; distance < in_warp_; distance *= 2) {
      Values next = sums;
      for (Value& sum : next) sum = nvptx::FromLaneAbove(sum, distance * side_by_side_);
      sums = CombineSums(op, sums, next);
    }
    const int64_t warps = members_ / in_warp_;
    if (warps == 1) {
      const Value first = loops_.Emit(team_.thread() % kWarpLanes - member_ * side_by_side_);
      for (Value& sum : sums) sum = nvptx::FromLane(sum, first);
      return sums;
    }
    std::vector<Buffer> partial;
    for (const Shape& leaf : op.shape().Leaves())
      partial.push_back(team_.Shared(leaf.type(), warps * rows_of_block_));
    loops_.If(member_ % in_warp_ * -1, [&] {
      for (size_t i = 0; i < sums.size(); ++i)
        loops_.Store(partial[i], member_ / in_warp_ * rows_of_block_ + own_row_, sums[i]);
    });
    team_.Sync();
    for (int64_t warp = 0; warp < warps; ++warp) {
      Values next;
      for (const Buffer& buffer : partial)
        next.push_back(loops_.Load(buffer, own_row_ + warp * rows_of_block_));
      sums = warp == 0 ? next : CombineSums(op, sums, next);
    }
    if (team_.kind() != Team::Kind::kGrid) team_.Sync();
    return sums;
  }

  void StoreRow(const Index& row) {
    ForShare(column_dims_, /*in_runs=*/false, {}, [&](const Index& offsets, const Values&) {
      std::vector<Index> indices;
      for (const Affine& offset : offsets)
        indices.push_back(fill_.At(Join(row, Delinearize(offset, column_dims_))));
      fill_.Store(team_, indices);
      return Values{};
    });
  }

  Team& team_;
  Loops& loops_;
  const Fill& fill_;
  const Rows& rows_;
  const int64_t members_, side_by_side_, ops_, row_count_, rows_of_block_, in_warp_;
  const Dims row_dims_, column_dims_;
  const Affine member_, own_row_;
};

}  // namespace

int ThreadsToFill(const HloInstruction& value) {
  const Dims& dims = IndexDims(value);
  const auto [rows, members, side_by_side] =
      LayoutOf(RowsOf(value), dims, kBlockThreads, /*is_grid=*/true);
  return BlockFor(members > 1 ? members * RoundUp(rows, side_by_side) : Product(dims));
}

bool FillByGroups(Team& team, const Fill& fill) {
  const Rows rows = RowsOf(fill.value);
  if (rows.reductions.empty()) return false;
  const bool is_grid = team.kind() == Team::Kind::kGrid;
  Groups(team, fill, rows, LayoutOf(rows, fill.dims, team.threads(), is_grid)).Emit();
  return true;
}

}  // namespace kiln::gpu
