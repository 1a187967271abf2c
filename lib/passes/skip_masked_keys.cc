#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "analysis/thresholds.h"
#include "interpreter/interpreter.h"
#include "ir/status.h"
#include "kiln/rewrite.h"
#include "passes/attention/skip_keys.h"
#include "passes/masks.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace kiln {
namespace {

constexpr int64_t kLargestMask = int64_t{1} << 24;
constexpr int kDeepestSearch = 24;

// Past a mask that ends dimension `dim` at a size, too.
Op SkipSize(Op x, int64_t dim) {
  x = SkipConverts(x);
  return x->is(Opcode::kMask) && x->attrs<IndexAttrs>().index == dim ? SkipConverts(x->operand(0))
                                                                     : x;
}

// If `x` repeats a reduction of `source` along `dim` over that dimension again: the reduce.
Op RowReduction(Op x, Op source, Opcode combiner, int64_t dim) {
  if (!x->is(Opcode::kBroadcast) || DimsOf(*x) != Complement(x->shape().rank(), {dim}))
    return nullptr;
  Op reduce = SkipConverts(x->operand(0));
  const bool matches =
      reduce->is(Opcode::kReduce) && SkipSize(reduce->operand(0), dim) == SkipConverts(source) &&
      DimsOf(*reduce) == Dims{dim} && CombinerOpcode(*reduce->callee()) == combiner &&
      MayRepeatInit(*reduce->callee(), reduce->operand(1));
  return matches ? reduce : nullptr;
}

struct Softmax {
  Op scores, maximum, sum;
};

// `shares` is exp(scores - max(scores)) over its sum, and serves only `user`.
std::optional<Softmax> MatchSoftmax(Op shares, const HloInstruction& user, int64_t dim) {
  Op divide = SkipSize(shares, dim);
  if (!IsUsedOnlyBy(*shares, user) || !divide->is(Opcode::kDivide) || divide->uses().size() > 1)
    return std::nullopt;
  Op exp = SkipConverts(divide->operand(0));
  if (!exp->is(Opcode::kExp) || exp->uses().size() > 2 || !exp->operand(0)->is(Opcode::kSubtract))
    return std::nullopt;
  Op scores = exp->operand(0)->operand(0);
  const Softmax softmax = {SkipConverts(scores),
                           RowReduction(exp->operand(0)->operand(1), scores, Opcode::kMaximum, dim),
                           RowReduction(divide->operand(1), exp, Opcode::kAdd, dim)};
  return softmax.maximum != nullptr && softmax.sum != nullptr ? std::optional(softmax)
                                                              : std::nullopt;
}

// By the instruction's id.
using KnownValues = std::map<int64_t, std::optional<Literal>>;

std::optional<Literal> KnownValue(Op x, KnownValues& known, int depth = 0) {
  if (known.contains(x->id())) return known[x->id()];
  if (!x->shape().is_array() || x->is(Opcode::kParameter) || !x->callees().empty() ||
      HasSideEffect(*x) || x->shape().element_count() > kLargestMask || depth == kDeepestSearch ||
      x->is(Opcode::kDot) || x->is(Opcode::kConvolution)) {
    return std::nullopt;
  }
  std::vector<Leaves> operands;
  for (Op operand : x->operands()) {
    const std::optional<Literal> value = KnownValue(operand, known, depth + 1);
    if (!value) return known[x->id()] = std::nullopt;
    operands.push_back({*value});
  }
  const absl::StatusOr<Leaves> value = InterpretInstruction(*x, operands);
  return known[x->id()] = value.ok() ? std::optional(value->front()) : std::nullopt;
}

struct Mask {
  // It has a row for each query and a column for each key.
  Literal matrix;
  int64_t query_dim;
  // Of a predicate: the value that drops a key. None for a bias.
  std::optional<bool> drops;
  // Of a bias.
  double masked_at;

  bool Keeps(int64_t i) const {
    return drops ? (matrix.bytes()[i] != std::byte{0}) != *drops
                 : !(matrix.GetDouble(i) <= masked_at);
  }
};

// `masks` keeps the values that layers share.
std::optional<Mask> KnownMask(Op scores, int64_t key_dim, KnownValues& masks) {
  const auto is_masked = [&](int side) {
    return SplatValue(scores->operand(side)).value_or(0) <= MaskedAt(scores->operand(3 - side));
  };
  const bool selects = scores->is(Opcode::kSelect) && (is_masked(1) || is_masked(2));
  if (!selects && !scores->is(Opcode::kAdd)) return std::nullopt;
  for (int64_t i = 0; i < (selects ? 1 : 2); ++i) {
    Op x = scores->operand(i);
    Dims dims = Sequence(0, x->shape().rank());
    if (x->is(Opcode::kBroadcast)) dims = DimsOf(*std::exchange(x, x->operand(0)));
    std::erase_if(dims, [&](int64_t dim) { return scores->dims()[dim] == 1; });
    if (dims.size() != 2 || dims[1] != key_dim ||
        x->shape().element_count() != Product(Pick(scores->dims(), dims)) ||
        scores->dims()[dims[0]] < 2 * kFewestQueries)
      continue;
    if (KnownValues steps; !masks.contains(x->id())) masks[x->id()] = KnownValue(x, steps);
    if (const std::optional<Literal>& matrix = masks[x->id()]) {
      return Mask{*matrix, dims[0], selects ? std::optional(is_masked(1)) : std::nullopt,
                  MaskedAt(scores->operand(1 - i))};
    }
  }
  return std::nullopt;
}

// The boxes of scores that hold all that is kept. None if a row keeps nothing or little is saved.
std::vector<SliceAttrs> Chunks(const Mask& mask, const Dims& dims, int64_t key_dim, bool has_size) {
  const int64_t queries = dims[mask.query_dim], keys = dims[key_dim];
  const int64_t step =
      RoundUp(CeilDiv(queries, std::min(queries / kFewestQueries, kMostChunks)), kKeyAlignment);
  std::vector<SliceAttrs> chunks;
  int64_t kept = 0;
  for (int64_t begin = 0; begin < queries; begin += step) {
    const int64_t end = std::min(begin + step, queries);
    int64_t low = keys, high = 0;
    for (int64_t query = begin; query < end; ++query) {
      int64_t first = 0, last = keys - 1;
      while (first < keys && !mask.Keeps(query * keys + first)) ++first;
      // A call may have no key but the first.
      if (first == keys || (has_size && first > 0)) return {};
      while (!mask.Keeps(query * keys + last)) --last;
      low = std::min(low, first / kKeyAlignment * kKeyAlignment);
      high = std::max(high, std::min(RoundUp(last + 1, kKeyAlignment), keys));
    }
    SliceAttrs& box = chunks.emplace_back(WholeSlice(dims));
    std::tie(box.starts[mask.query_dim], box.limits[mask.query_dim]) = std::pair(begin, end);
    std::tie(box.starts[key_dim], box.limits[key_dim]) = std::pair(low, high);
    kept += (end - begin) * (high - low);
  }
  return kept <= kMostKept * queries * keys ? chunks : std::vector<SliceAttrs>();
}

// For each dimension of a dot's operand, its place in the result, or -1 if it is contracted.
Dims PlacesInResult(const HloInstruction& dot, int side) {
  const auto& attrs = dot.attrs<DotAttrs>();
  const Dims& batch = side == 0 ? attrs.lhs_batch : attrs.rhs_batch;
  Dims places(dot.operand(side)->shape().rank(), -1);
  const Dims free = Complement(
      places.size(), Join(batch, side == 0 ? attrs.lhs_contracting : attrs.rhs_contracting));
  for (size_t i = 0; i < batch.size(); ++i) places[batch[i]] = i;
  const int64_t first = side == 0 ? batch.size() : dot.shape().rank() - free.size();
  for (size_t i = 0; i < free.size(); ++i) places[free[i]] = first + i;
  return places;
}

// Computes a box of an array from boxes of what it is made from, as far back as that saves work.
class Restriction {
 public:
  Restriction(Rewriter& b, const Softmax& softmax, int64_t key_dim, const SliceAttrs& chunk)
      : b_(b), softmax_(softmax), key_dim_(key_dim), chunk_(chunk) {}

  Op Of(Op x, const SliceAttrs& box, int depth = 0) {
    const auto key = std::pair(x, Join(box.starts, box.limits));
    if (!done_.contains(key)) done_[key] = Compute(x, box, depth + 1);
    return done_[key];
  }

  // The box of `x` whose dimension i is that of `box` at places[i], or is whole.
  static SliceAttrs Follow(Op x, const SliceAttrs& box, const Dims& places) {
    SliceAttrs part = WholeSlice(x->dims());
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0 || x->dims()[i] == 1) continue;
      part.starts[i] = box.starts[places[i]];
      part.limits[i] = box.limits[places[i]];
    }
    return part;
  }

 private:
  Op Compute(Op x, const SliceAttrs& box, int depth) {
    Dims dims = box.limits;
    for (size_t i = 0; i < dims.size(); ++i) dims[i] -= box.starts[i];
    const bool is_statistic = x == softmax_.maximum || x == softmax_.sum;
    if (depth > 2 * kDeepestSearch || (dims == x->dims() && !is_statistic)) return b_.Slice(x, box);
    if (x->is(Opcode::kMask) && box.starts[x->attrs<IndexAttrs>().index] == 0) {
      Ops operands = x->operands();
      operands[0] = Of(operands[0], box, depth);
      return b_.Like(*x, operands, dims);
    }
    Ops operands;
    for (int side = 0; side < x->operand_count(); ++side) {
      Op operand = x->operand(side);
      const std::optional<Dims> places = Places(x, side);
      if (!places) return b_.Slice(x, box);
      SliceAttrs part = Follow(operand, box, *places);
      if (is_statistic && side == 0) {
        part.starts[key_dim_] = chunk_.starts[key_dim_];
        part.limits[key_dim_] = chunk_.limits[key_dim_];
      }
      operands.push_back(Of(operand, part, depth));
    }
    return operands.empty() ? b_.Slice(x, box) : b_.Like(*x, operands, dims);
  }

  std::optional<Dims> Places(Op x, int side) const {
    const Dims& from = x->operand(side)->dims();
    if (!x->operand(side)->shape().is_array()) return std::nullopt;
    if (from.empty()) return Dims{};
    if (x->is(Opcode::kBroadcast)) return DimsOf(*x);
    if (x == softmax_.maximum || x == softmax_.sum) {
      Dims places = Sequence(0, x->shape().rank());
      places.insert(places.begin() + key_dim_, -1);
      return places;
    }
    if (IsElementwise(x->opcode()) && (IsScores(x) || x->uses().size() == 1))
      return Sequence(0, from.size());
    // What others use too is computed anyway.
    if (x->uses().size() > 1 || !IsScores(x)) return std::nullopt;
    if (x->is(Opcode::kTranspose)) return InversePermutation(DimsOf(*x));
    if (x->is(Opcode::kDot)) return PlacesInResult(*x, side);
    if (!x->is(Opcode::kReshape) || !EqualButForOnes(from, x->dims())) return std::nullopt;
    Dims places(from.size(), -1);
    for (size_t i = 0, j = 0; i < from.size(); ++i) {
      if (from[i] == 1) continue;
      while (x->dims()[j] == 1) ++j;
      places[i] = j++;
    }
    return places;
  }

  bool IsScores(Op x) const {
    return x->shape().element_count() == softmax_.scores->shape().element_count();
  }

  Rewriter& b_;
  const Softmax& softmax_;
  int64_t key_dim_;
  const SliceAttrs& chunk_;
  std::map<std::pair<Op, Dims>, Op> done_;
};

Op ChunkAttention(Rewriter& b, HloInstruction& dot, KnownValues& masks,
                  const FindsLastKeys& finds_last_keys) {
  const auto& attrs = dot.attrs<DotAttrs>();
  if (attrs.lhs_contracting.size() != 1) return nullptr;
  const int64_t key_dims[] = {attrs.lhs_contracting[0], attrs.rhs_contracting[0]};
  for (int side : {0, 1}) {
    const int64_t key_dim = key_dims[side];
    const std::optional<Softmax> softmax = MatchSoftmax(dot.operand(side), dot, key_dim);
    const std::optional<Mask> mask =
        softmax ? KnownMask(softmax->scores, key_dim, masks) : std::nullopt;
    if (!mask) continue;
    const int64_t result_dim = PlacesInResult(dot, side)[mask->query_dim];
    if (result_dim < std::ssize(attrs.lhs_batch)) continue;
    const std::vector<SliceAttrs> chunks =
        Chunks(*mask, softmax->scores->dims(), key_dim,
               SkipConverts(softmax->maximum->operand(0))->is(Opcode::kMask) ||
                   SkipConverts(softmax->sum->operand(0))->is(Opcode::kMask));
    const auto starts_late = [&](const SliceAttrs& chunk) { return chunk.starts[key_dim] > 0; };
    if (std::ranges::none_of(chunks, starts_late) && finds_last_keys(&dot)) continue;
    Ops parts;
    for (const SliceAttrs& chunk : chunks) {
      Op values = dot.operand(1 - side);
      Dims places(values->shape().rank(), -1);
      places[key_dims[1 - side]] = key_dim;
      Ops operands(2, b.Slice(values, Restriction::Follow(values, chunk, places)));
      operands[side] = Restriction(b, *softmax, key_dim, chunk).Of(dot.operand(side), chunk);
      parts.push_back(b.Dot(operands[0], operands[1], attrs, dot.type()));
    }
    if (!parts.empty()) return b.Concatenate(parts, result_dim);
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<bool> SkipMaskedKeys(HloModule& module, const PassOptions& options) {
  return SkipOtherMaskedKeys([](Op) { return false; }, module, options);
}

absl::StatusOr<bool> SkipOtherMaskedKeys(const FindsLastKeys& finds_last_keys, HloModule& module,
                                         const PassOptions& options) {
  if (options.strict_numerics) return false;
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    Rewriter b(*computation, options);
    KnownValues masks;
    Ops dots = computation->PostOrder();
    std::erase_if(dots, [](Op x) { return !x->is(Opcode::kDot); });
    for (Op dot : dots) {
      Op chunked = ChunkAttention(b, *dot, masks, finds_last_keys);
      KILN_RETURN_IF_ERROR(At(*dot, b.status()));
      if (chunked != nullptr) Replace(*dot, chunked);
      changed |= chunked != nullptr;
    }
  }
  return changed;
}

}  // namespace kiln
