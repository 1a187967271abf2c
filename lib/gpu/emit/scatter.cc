#include "gpu/emit/scatter.h"

#include <algorithm>
#include <limits>

#include "codegen/math/elements.h"
#include "codegen/math/elementwise.h"
#include "gpu/emit/sorting.h"
#include "ir/combiner.h"
#include "ir/dims.h"
#include "kiln/formula.h"

namespace kiln::gpu {
namespace {

// Divides the dimensions of the updates in three. Updates can meet only within one batch and at one
// place of a slice, and two slices either meet everywhere or nowhere.
class Updates {
 public:
  explicit Updates(const HloInstruction& op)
      : op_(op),
        attrs_(op.attrs<ScatterAttrs>()),
        count_(op.operand_count() / 2),
        result_dims_(op.operand(0)->dims()),
        dims_(op.operands().back()->dims()),
        scatter_dims_(Complement(std::ssize(dims_), attrs_.update_window_dims)),
        window_dims_(Complement(std::ssize(result_dims_),
                                Join(attrs_.inserted_window_dims, attrs_.operand_batching_dims))),
        window_(result_dims_.size(), 1) {
    for (int64_t i = 0; i < std::ssize(scatter_dims_); ++i) {
      const bool is_batch =
          Contains(attrs_.indices_batching_dims, i + (i >= attrs_.index_vector_dim));
      (is_batch ? batch : turn).push_back(scatter_dims_[i]);
    }
    are_apart = attrs_.unique_indices || Count(turn) == 1;
    for (size_t i = 0; i < window_dims_.size(); ++i) {
      const int64_t dim = attrs_.update_window_dims[i];
      window_[window_dims_[i]] = dims_[dim];
      (Contains(attrs_.scatter_dims_to_operand_dims, window_dims_[i]) ? turn : slice)
          .push_back(dim);
    }
  }

  Dims batch, turn, slice;
  // No two meet at all.
  bool are_apart;

  const Dims& dims() const { return dims_; }
  int64_t Count(const Dims& which) const { return Product(Pick(dims_, which)); }

  // `at`, moved by the offset `number` into some of the dimensions of a box.
  static Index Moved(Index at, const Dims& which, const Dims& box, const Affine& number) {
    const Index steps = Delinearize(number, Pick(box, which));
    for (size_t i = 0; i < which.size(); ++i) at[which[i]] = at[which[i]] + steps[i];
    return at;
  }
  Index At(const Affine& which_batch, const Affine& which_turn, const Affine& in_slice) const {
    const Index first = Moved(Index(dims_.size()), batch, dims_, which_batch);
    return Moved(Moved(first, turn, dims_, which_turn), slice, dims_, in_slice);
  }

  // Where an update goes if its start indices are all 0.
  Affine OffsetWithin(const Index& at) const { return Linearize(IndexWithin(at), result_dims_); }
  Index IndexWithin(const Index& at) const {
    Index to(result_dims_.size());
    const Index in_indices = IndicesAt(op_, at, 0);
    for (size_t i = 0; i < attrs_.operand_batching_dims.size(); ++i)
      to[attrs_.operand_batching_dims[i]] = in_indices[attrs_.indices_batching_dims[i]];
    for (size_t i = 0; i < window_dims_.size(); ++i)
      to[window_dims_[i]] = at[attrs_.update_window_dims[i]];
    return to;
  }

  // Where it goes, which means nothing unless its whole window is in bounds, and whether it is.
  std::pair<Affine, Value> Locate(Team& team, const Index& at) const {
    Affine offset = OffsetWithin(at);
    Value is_inside = team.code().Integer(Scalar::kBool, 1);
    for (int64_t i = 0; int64_t dim : attrs_.scatter_dims_to_operand_dims) {
      // A negative start becomes a huge one.
      const Value start =
          Cast(team.generator().EvaluateOne(*op_.operand(count_), IndicesAt(op_, at, i++)),
               Scalar::kU64);
      const int64_t last = result_dims_[dim] - window_[dim];
      is_inside = is_inside & (start <= last);
      offset = offset + team.loops().Name(start, 0, last) * Strides(result_dims_)[dim];
    }
    return {offset, is_inside};
  }

  Values Evaluate(Team& team, const Index& at) const {
    Values updates;
    for (int64_t i = 0; i < count_; ++i)
      updates.push_back(team.generator().EvaluateOne(*op_.operand(count_ + 1 + i), at));
    return updates;
  }

  Values Combine(Team& team, const Values& old, const Index& at) const {
    return codegen::EmitScalarComputation(*op_.callee(), Join(old, Evaluate(team, at)));
  }

 private:
  const HloInstruction& op_;
  const ScatterAttrs& attrs_;
  const int64_t count_;
  const Dims &result_dims_, &dims_;
  // The updates' dimensions that choose a window, and the result's that a window spans.
  const Dims scatter_dims_, window_dims_;
  // A window's size in each of the result's dimensions.
  Dims window_;
};

void Modify(Team& team, const Affine& offset, const std::function<Values(const Values&)>& change) {
  Values values;
  for (const Array& result : team.results()) values.push_back(team.Load(result, offset));
  values = change(values);
  for (size_t i = 0; i < values.size(); ++i) team.Store(team.results()[i], offset, values[i]);
}

bool ScatterAtomically(Launches& launches, const HloInstruction& scatter, const Updates& updates) {
  const std::optional<Opcode> opcode = CombinerOpcode(*scatter.callee());
  if (!opcode || !IsInteger(scatter.type()) || BitWidth(scatter.type()) < 32 ||
      !nvptx::HasAtomic(*opcode))
    return false;
  const int64_t count = Product(updates.dims());
  launches.Launch(BlockFor(count), [&](Team& team) {
    team.ForThreads(count, [&](const Affine& i) {
      const Index at = Delinearize(i, updates.dims());
      const auto [offset, is_inside] = updates.Locate(team, at);
      team.loops().If(is_inside, [&] {
        nvptx::Atomic(*opcode, team.loops().Address(team.results()[0].buffer, offset),
                      updates.Evaluate(team, at)[0]);
      });
    });
  });
  return true;
}

// Sorts each batch's slices by where they go. The threads of the first of a run then apply it all.
void ScatterSorted(Launches& launches, const HloInstruction& scatter, const Updates& updates) {
  const int64_t batches = updates.Count(updates.batch), turns = updates.Count(updates.turn);
  // This is also the key of a slice that is dropped.
  const int64_t size = scatter.operand(0)->shape().element_count();
  const ElementType key_type = formula::IndexType(size);
  const Scratch keys = launches.Reserve(key_type, batches * turns);
  const Scratch order = launches.Reserve(formula::IndexType(turns), batches * turns);

  Sorting sorting = {batches, turns, turns, {key_type}};
  sorting.keys = [&](Team& team, const Affine& batch, const Affine& turn) {
    const auto [offset, is_inside] = updates.Locate(team, updates.At(batch, turn, 0));
    const Value key = Cast(team.loops().Emit(offset), codegen::MemoryScalar(key_type));
    return Values{Select(is_inside, key, Like(key, size))};
  };
  sorting.less = [](const Values& a, const Values& b) { return a[0] < b[0]; };
  sorting.store = [&](Team& team, const Affine& batch, const Affine& place, const Affine& turn,
                      const Values& key) {
    Loops& loops = team.loops();
    loops.Store(launches.BufferOf(keys), batch * turns + place, key[0]);
    loops.Store(launches.BufferOf(order), batch * turns + place,
                Cast(loops.Emit(turn), codegen::MemoryScalar(order.type)));
  };
  Sort(launches, sorting);

  const Dims grid = {batches, turns, updates.Count(updates.slice)};
  launches.Launch(BlockFor(Product(grid)), [&](Team& team) {
    Loops& loops = team.loops();
    const Buffer sorted_keys = launches.BufferOf(keys), sorted_turns = launches.BufferOf(order);
    team.ForThreads(Product(grid), [&](const Affine& thread) {
      const Index index = Delinearize(thread, grid);
      const Affine &batch = index[0], &first = index[1], &in_slice = index[2];
      const Value key = loops.Load(sorted_keys, batch * turns + first);
      const auto is_in_run = [&](const Affine& place) {
        const auto compare = [&] {
          return Values{Equal(loops.Load(sorted_keys, batch * turns + place), key)};
        };
        return loops.Where({place, Affine(turns - 1) - place}, compare,
                           {team.code().Integer(Scalar::kBool, 0)})[0];
      };
      // The state is the values, the next place, and whether that is in the run.
      const auto apply_next = [&](Values state) {
        const Value place = state.rbegin()[1];
        state.resize(state.size() - 2);
        loops.Forgetting([&] {
          const Affine at = loops.Name(place, 0, turns - 1);
          const Affine turn =
              loops.Name(loops.Load(sorted_turns, batch * turns + at), 0, turns - 1);
          state = Join(updates.Combine(team, state, updates.At(batch, turn, in_slice)),
                       Values{place + 1, is_in_run(at + 1)});
        });
        return state;
      };
      loops.If((key < size) & ~is_in_run(first - 1), [&] {
        const Affine offset =
            loops.Name(key, 0, size - 1) + updates.OffsetWithin(updates.At(0, 0, in_slice));
        Modify(team, offset, [&](const Values& old) {
          const Values start = {loops.Emit(first), team.code().Integer(Scalar::kBool, 1)};
          const Values end = team.code().While(
              Join(old, start), [](const Values& state) { return state.back(); }, apply_next);
          return Values(end.begin(), end.end() - 2);
        });
      });
    });
  });
}

}  // namespace

Index IndicesAt(const HloInstruction& scatter, const Index& at, const Affine& component) {
  const auto& attrs = scatter.attrs<ScatterAttrs>();
  Index index = Pick(at, Complement(std::ssize(at), attrs.update_window_dims));
  if (attrs.index_vector_dim < scatter.operand(scatter.operand_count() / 2)->shape().rank())
    index.insert(index.begin() + attrs.index_vector_dim, component);
  return index;
}

std::optional<int64_t> SpannedDim(const HloInstruction& scatter, int64_t dim) {
  const Updates updates(scatter);
  if (Contains(updates.turn, dim)) return std::nullopt;
  AffineContext context;
  const Index at = context.Variables(updates.dims());
  const Index to = updates.IndexWithin(at);
  const int64_t spanned = std::ranges::find(to, at[dim]) - to.begin();
  return scatter.operand(0)->dims()[spanned] == updates.dims()[dim] ? std::optional(spanned)
                                                                    : std::nullopt;
}

int64_t UpdatesInTurn(const HloInstruction& scatter) {
  const Updates updates(scatter);
  return updates.are_apart ? 1 : updates.Count(updates.turn);
}

void ScatterInTeam(Team& team, const HloInstruction& scatter, const Box& box) {
  const Dims& dims = box.dims;
  const Updates updates(scatter);
  const Dims in_turn = updates.are_apart ? Dims{} : updates.turn;
  const Dims shared = Complement(std::ssize(dims), in_turn);
  team.ForThreads(Product(Pick(dims, shared)), [&](const Affine& thread) {
    team.loops().For(0, updates.Count(in_turn), [&](const Affine& turn) {
      const Index at =
          Updates::Moved(Updates::Moved(box.corner, shared, dims, thread), in_turn, dims, turn);
      const auto [offset, is_inside] = updates.Locate(team, at);
      team.loops().If(is_inside, [&] {
        Modify(team, offset, [&](const Values& old) { return updates.Combine(team, old, at); });
      });
    });
  });
}

void EmitScatter(Launches& launches, const HloInstruction& scatter) {
  const Updates updates(scatter);
  const int64_t turns = UpdatesInTurn(scatter), threads = Product(updates.dims()) / turns;
  if (turns > 1 && threads < kBusyThreads) {
    if (ScatterAtomically(launches, scatter, updates)) return;
    if (turns > kMostUpdatesInTurn) return ScatterSorted(launches, scatter, updates);
  }
  launches.Launch(BlockFor(threads),
                  [&](Team& team) { ScatterInTeam(team, scatter, {updates.dims()}); });
}

}  // namespace kiln::gpu
