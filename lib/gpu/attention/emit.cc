#include "gpu/attention/emit.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "codegen/math/elements.h"
#include "codegen/math/functions.h"
#include "gpu/emit/contraction/tile.h"
#include "ir/dims.h"

namespace kiln::gpu {
namespace {

using enum ElementType;

constexpr double kLowest = -std::numeric_limits<double>::infinity();

// A panel's length for a head, in any type.
int64_t LengthFor(int64_t head) {
  return std::max<int64_t>(std::bit_ceil(static_cast<uint64_t>(head)), kShortestSide);
}

Value Plus(Value a, Value b) { return a + b; }

// Combines the values of each so many neighbouring lanes of a warp, in all of them.
Value Among(int64_t lanes, Value x, Value (*combine)(Value, Value)) {
  for (int bit = 1; bit < lanes; bit *= 2) x = combine(x, nvptx::FromOtherLane(x, bit));
  return x;
}

// The scores are a tile of queries times keys. For the softmax, a few threads share each row of it.
// The weights that they give, times the values, go into the tile of the result.
class Attender {
 public:
  Attender(Team& team, const AttentionStep& step, int64_t height, const Affine& group,
           const Affine& first_row)
      : team_(team),
        loops_(team.loops()),
        step_(step),
        form_(step.form),
        height_(height),
        row_count_(Product(form_.rows)),
        members_(team.threads() / height),
        group_(Delinearize(group, form_.groups)),
        first_row_(first_row),
        own_row_(loops_.Opaque(team.thread() / members_)),
        first_own_key_(loops_.Opaque(team.thread() % members_) * (kKeysOfStep / members_)),
        of_scores_(FactorsFor(*form_.queries(), *form_.keys())),
        of_result_(FactorsFor(Shares(), *form_.values.end)),
        queries_{*form_.queries(),
                 {row_count_, form_.depth},
                 [this](const Position& at) {
                   return form_.ProductIndex(1 - form_.key_side, Row(at[kSide]), 0, at[kDepth]);
                 }},
        keys_{*form_.keys(),
              {form_.key_count, form_.depth},
              [this](const Position& at) {
                return form_.ProductIndex(form_.key_side, Row(0), at[kSide], at[kDepth]);
              }},
        values_{
            *form_.values.end,
            {form_.width, form_.key_count},
            [this](const Position& at) { return form_.ValueIndex(Row(0), at[kDepth], at[kSide]); }},
        scores_{*form_.scores.end,
                {row_count_, form_.key_count},
                [this](const Position& at) { return form_.scores.Follow(Row(at[0]), at[1]); },
                form_.product.end},
        row_factors_(team.Shared(kF32, height)) {
    for (Affine& position : group_) position = loops_.Opaque(position);
    key_limit_ = form_.key_count;
    for (Op size : form_.root->parent().PostOrder()) {
      if (form_.sizes.contains(size))
        key_limit_ = loops_.Min(key_limit_, team.generator().Start(*size, {}, form_.key_count));
    }
  }

  void Emit() {
    State state;
    team_.Borrowing([&] { state = Attend(); });
    const Value total = form_.rounds_shares() ? Number(1) : Among(members_, state.total, Plus);
    const Value without_keys =
        Number(form_.is_zero_without_keys ? 0 : std::numeric_limits<double>::quiet_NaN());
    team_.Sync();
    SetRowFactor(Select(loops_.Emit(key_limit_) > 0, Number(1) / total, without_keys));
    team_.Sync();
    const auto index = [&](const Position& at) {
      Index element = Row(at[0]);
      element[form_.width_dim] = at[1];
      return element;
    };
    result_tile_->Store(result_tile_->Scale(state.sums, row_factors_),
                        {*form_.root, {row_count_, form_.width}, index, form_.root},
                        {first_row_, 0});
  }

 private:
  // kBoth sums the weights and the weighted values together. Rounded shares need the sum first.
  enum class Sweep : uint8_t { kBoth, kWeights, kValues };
  struct State {
    // Of this thread's row: the largest score, and its own keys' part of the weights' sum.
    Value largest, total;
    Values sums;
  };
  struct Panels {
    Panel queries, keys, values, products, weights;
  };

  Value Number(double value) const { return team_.code().Float(Scalar::kF32, value); }
  const HloInstruction& Shares() const {
    const auto& [dot, operand] = form_.values.links.back();
    return *dot->operand(1 - operand);
  }
  Factors FactorsFor(const HloInstruction& left, const HloInstruction& right) const {
    return ChooseFactors(HoldingType(left), HoldingType(right), kF32, step_.precision);
  }

  Index Row(const Affine& number) const {
    const Dims order = form_.RowOrder();
    Index index = Pick(Delinearize(number, Pick(form_.rows, order)), InversePermutation(order));
    for (size_t d = 0; d < index.size(); ++d) index[d] = index[d] + group_[d] * form_.rows[d];
    return index;
  }
  // The last row of all fills the last block.
  Affine RowNumber(const Affine& in_block) const {
    return loops_.Min(first_row_ + in_block, row_count_ - 1);
  }

  // No row of the block keeps a key from here on. Each warp finds it for itself.
  Affine KeyEnd() const {
    if (!step_.mask) return key_limit_;
    const Array& ends = team_.operands()[form_.root->parent().parameters().size()];
    Value end = team_.code().Integer(Scalar::kS32, 0);
    for (int64_t first = 0; first < height_; first += kWarpLanes) {
      const Index row =
          Row(RowNumber(team_.thread() % std::min<int64_t>(height_, kWarpLanes) + first));
      end = Max(end, team_.Load(ends, step_.mask->OffsetInEnds(form_, row)));
    }
    end = Cast(Among(kWarpLanes, end, codegen::Max), Scalar::kS64);
    return loops_.Min(loops_.Name(end, 0, INT32_MAX), key_limit_);
  }

  State Attend() {
    const auto panel_of = [&](const Matrix& matrix, ElementType type, const Sizes& sizes) {
      return Panel(team_, type, sizes, matrix.LoadedAxis(loops_.context()));
    };
    const int64_t depth = LengthFor(form_.depth);
    const Panel products(team_, kF32, {height_, kKeysOfStep}, kDepth);
    const Panels panels = {
        panel_of(queries_, of_scores_.left, {height_, depth}),
        panel_of(keys_, of_scores_.right, {kKeysOfStep, depth}),
        panel_of(values_, of_result_.right, {LengthFor(form_.width), kKeysOfStep}), products,
        of_result_.left == kF32 ? products
                                : Panel(team_, of_result_.left, products.sizes(), kDepth)};
    result_tile_.emplace(team_, of_result_, panels.weights, panels.values);
    Loader queries(team_, queries_, panels.queries, of_scores_.left, of_scores_.is_tf32);
    queries.Aim(first_row_);
    queries.Put(queries.Fetch(0));

    const Affine steps = (KeyEnd() + (kKeysOfStep - 1)) / kKeysOfStep;
    State state = {Number(kLowest), Number(0), result_tile_->Zeros()};
    if (!form_.rounds_shares()) return SweepKeys(panels, steps, state, Sweep::kBoth);
    state = SweepKeys(panels, steps, state, Sweep::kWeights);
    state.total = codegen::Narrow(form_.sum_type, Among(members_, state.total, Plus));
    return SweepKeys(panels, steps, state, Sweep::kValues);
  }

  State SweepKeys(const Panels& panels, const Affine& steps, const State& start, Sweep sweep) {
    const Tile scores(team_, of_scores_, panels.queries, panels.keys);
    Loader keys(team_, keys_, panels.keys, of_scores_.right, of_scores_.is_tf32);
    Loader values(team_, values_, panels.values, of_result_.right, of_result_.is_tf32);
    values.Aim(0);
    const bool mixes = sweep != Sweep::kWeights;
    const auto fetch = [&](const Affine& step) {
      keys.Aim(step * kKeysOfStep);
      return Carried{keys.Fetch(0), mixes ? values.Fetch(step * kKeysOfStep) : Values()};
    };
    const auto pack = [](const State& state, const Carried& fetched) {
      return Join(Carried{{state.largest, state.total}, state.sums}, fetched);
    };
    const auto unpack = [](const Carried& all) { return State{all[0][0], all[0][1], all[1]}; };
    const Affine row = RowNumber(own_row_);
    const int64_t depth = RoundUp(form_.depth, kFragmentBytes / panels.keys.bytes());
    const auto step = [&](const Affine& i, const Carried& before) {
      State state = unpack(before);
      // Other threads may still be at the values of the last step, but not at its keys.
      keys.Put(before[2]);
      team_.Sync();
      if (mixes) values.Put(before[3]);
      const Carried next = fetch(loops_.Min(i + 1, steps.max() - 1));
      scores.Spill(scores.Multiply(panels.queries, panels.keys, depth, scores.Zeros()),
                   panels.products);
      team_.Sync();
      Weigh(Score(panels.products, row, i * kKeysOfStep), panels.weights, sweep, state);
      if (!mixes) return pack(state, next);
      team_.Sync();
      if (sweep == Sweep::kBoth) state.sums = result_tile_->Scale(state.sums, row_factors_);
      state.sums = result_tile_->Multiply(panels.weights, panels.values, kKeysOfStep, state.sums);
      return pack(state, next);
    };
    return unpack(ForSteps(loops_, steps, pack(start, fetch(0)), step));
  }

  // Those of this thread's keys. A key past the limit scores minus infinity.
  Values Score(const Panel& products, const Affine& row, const Affine& first_key) {
    const HloInstruction& product = *form_.product.end;
    const int width = scores_.RunAlong(1, kF32, loops_.context());
    Values scores;
    for (int64_t first = 0; first < kKeysOfStep / members_; first += width) {
      const Affine key = first_key + first_own_key_ + first;
      const auto evaluate = [&] {
        const Value sums = products.Load({own_row_, first_own_key_ + first}, width);
        team_.generator().Give(product, codegen::Narrow(product.type(), sums));
        const Index index = scores_.index({row, key + loops_.context().Lane(width)});
        return Values{team_.generator().EvaluateOne(scores_.op, index)};
      };
      const Value run =
          loops_.Where({Affine(form_.key_count - 1) - key}, evaluate, {Number(kLowest)})[0];
      for (int i = 0; i < width; ++i) {
        scores.push_back(form_.sizes.empty() ? Lane(run, i)
                                             : Select(loops_.Emit(key_limit_ - key) > i,
                                                      Lane(run, i), Number(kLowest)));
      }
    }
    return scores;
  }

  // Takes the scores into the state, and leaves their weights in the panel.
  void Weigh(const Values& scores, const Panel& panel, Sweep sweep, State& state) {
    const Value before = state.largest;
    if (sweep != Sweep::kValues) {
      // A NaN may hide other scores here, but it reaches the sum too.
      for (Value score : scores) state.largest = Max(score, state.largest);
      state.largest = Among(members_, state.largest, codegen::Max);
    }
    // While all scores are minus infinity, they weigh nothing.
    const Value shift = Select(Equal(state.largest, kLowest), Number(0), state.largest);
    Value weights = codegen::Exp(Concatenate(scores) - shift);
    if (sweep == Sweep::kValues) {
      weights = codegen::Narrow(form_.share_type, weights / state.total);
    } else {
      const Value factor = codegen::Exp(before - shift);
      state.total = state.total * factor;
      for (int i = 0; i < weights.lanes(); ++i) state.total = state.total + Lane(weights, i);
      if (sweep == Sweep::kWeights) return;
      SetRowFactor(factor);
    }
    panel.Store({own_row_, first_own_key_},
                AsFactor(weights, kF32, of_result_.left, of_result_.is_tf32));
  }

  void SetRowFactor(Value factor) {
    loops_.If(first_own_key_ * -1, [&] { loops_.Store(row_factors_, own_row_, factor); });
  }

  Team& team_;
  Loops& loops_;
  const AttentionStep& step_;
  const AttentionForm& form_;
  // The rows of a block and of a group, and the threads that share one in the softmax.
  const int64_t height_, row_count_, members_;
  Index group_;
  const Affine first_row_, own_row_, first_own_key_;
  const Factors of_scores_, of_result_;
  const Matrix queries_, keys_, values_, scores_;
  // What each row's sums are multiplied by next.
  const Buffer row_factors_;
  // As far as the masks with a size go.
  Affine key_limit_;
  std::optional<Tile> result_tile_;
};

}  // namespace

void EmitAttention(Launches& launches, const HloInstruction& call, const AttentionStep& step) {
  const int64_t groups = Product(step.form.groups), rows = Product(step.form.rows);
  const int64_t width = LengthFor(step.form.width),
                head = std::max(width, LengthFor(step.form.depth));
  const int64_t least = std::max(kShortestSide, head / kHeadPerAttendingRow);
  int64_t height = FittingLength(rows, least, kMostAttendingRows);
  while (height > least && groups * CeilDiv(rows, height) < kProcessors) height /= 2;
  const int64_t slabs = CeilDiv(rows, height);
  const int64_t most_warps =
      height * std::min(width, kKeysOfStep) / (kShortestSide * kShortestSide);
  const int threads =
      static_cast<int>(std::min<int64_t>(ThreadsFor({height, head}), most_warps * kWarpLanes));
  launches.Launch(threads, [&](Team& team) {
    nvptx::PreferRegisters(team.code());
    std::vector<Array> operands;
    for (const HloInstruction* operand : call.operands())
      operands.push_back(team.operands()[operand->attrs<IndexAttrs>().index]);
    team.Bind(operands, team.results());
    team.ForBlocks(slabs * groups, [&](const Affine& block) {
      // Under a causal mask the last rows take longest, so they start first.
      const Affine slab = team.loops().Opaque(Affine(slabs - 1) - block / groups);
      Attender(team, step, height, block % groups, slab * height).Emit();
    });
  });
}

}  // namespace kiln::gpu
