#include "cpu/routines/attention/rows.h"

#include <algorithm>
#include <numeric>

#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "ir/dims.h"

namespace kiln::cpu {

AttentionRows::AttentionRows(Loops& loops, const AttentionStep& step, const Limits& limits,
                             const std::vector<Buffer>& operands)
    : loops_(loops),
      step_(step),
      attention_(step.attention),
      key_ends_(step.mask ? operands[attention_.root->parent().parameters().size()] : Buffer()),
      generator_(loops, operands),
      lanes_(std::gcd(loops.native_lanes(), std::gcd(attention_.depth, attention_.width))),
      row_order_(attention_.RowOrder()),
      keys_(attention_.key_count) {
  const Dims& dims = attention_.root->dims();
  const LiveBox box = BoxOf(loops, dims, limits);
  for (int64_t d = 0; d < std::ssize(dims); ++d) {
    const LiveBox pieces = box.Of({d});
    const Affine end = pieces.ends[0] * (dims[d] / pieces.dims[0]);
    const int64_t groups = attention_.groups[d], rows = attention_.rows[d];
    group_ends_.push_back(groups == 1 ? 1 : (end + (rows - 1)) / rows);
    row_ends_.push_back(groups == 1 && d != attention_.width_dim ? end : rows);
  }
  row_ends_ = Pick(row_ends_, row_order_);
  groups_ = CountOf(loops, group_ends_);
  rows_ = CountOf(loops, row_ends_);
  for (Op size : attention_.root->parent().PostOrder()) {
    if (!attention_.sizes.contains(size)) continue;
    keys_ =
        loops.Min(keys_, sizes_.emplace_back(generator_.Start(*size, {}, attention_.key_count)));
  }
  // An odd few would leave one of two threads waiting.
  chunks_ = loops.Max(loops.Min(keys_ / kFewestKeysOfPiece, attention_.MostChunks()) / 2 * 2, 1);
}

Portion AttentionRows::portion() const {
  return Portion()
      .Times(loops_, groups_, Product(attention_.groups))
      .Times(loops_, rows_, Product(attention_.rows))
      .Times(loops_, keys_, attention_.key_count);
}

Index AttentionRows::Group(const Affine& number) {
  Index index = PositionOf(loops_, number, group_ends_);
  for (size_t d = 0; d < index.size(); ++d) index[d] = loops_.Opaque(index[d]) * attention_.rows[d];
  return index;
}

Index AttentionRows::Row(const Index& group, const Affine& number) {
  Index index = group;
  const Index within = PositionOf(loops_, number, row_ends_);
  for (size_t i = 0; i < within.size(); ++i) {
    const int64_t d = row_order_[i];
    index[d] = index[d] + loops_.Name(loops_.Emit(within[i]), 0, attention_.rows[d] - 1);
  }
  return index;
}

Affine AttentionRows::KeyEnd(const Index& row) {
  if (!step_.mask) return keys_;
  const Value end = loops_.Load(key_ends_, step_.mask->OffsetInEnds(attention_, row));
  return loops_.Clamp(loops_.Name(Cast(end, Scalar::kS64), INT32_MIN, INT32_MAX), keys_);
}

Value AttentionRows::Vector(const HloInstruction& op, const Index& index) {
  const int lanes = std::max(Lanes(index), lanes_);
  return Splat(Convert(generator_.EvaluateOne(op, index), op.type(), ElementType::kF32), lanes);
}

Value AttentionRows::Query(const Index& row, const Affine& first) {
  return Vector(*attention_.queries(),
                attention_.ProductIndex(1 - attention_.key_side, row, 0,
                                        first + loops_.context().Lane(lanes_)));
}

Value AttentionRows::Key(const Index& group, const Affine& key, const Affine& first) {
  return Vector(*attention_.keys(), attention_.ProductIndex(attention_.key_side, group, key,
                                                            first + loops_.context().Lane(lanes_)));
}

Value AttentionRows::ValueOf(const Index& group, const Affine& key, const Affine& first) {
  Conditions unmasked;
  for (const Affine& size : sizes_) unmasked.push_back(size - 1 - key);
  const Index index = attention_.ValueIndex(group, key, first + loops_.context().Lane(lanes_));
  return loops_.Assuming(unmasked,
                         [&] { return Values{Vector(*attention_.values.end, index)}; })[0];
}

Value AttentionRows::Scores(const Index& row, const Affine& keys, Value products) {
  const HloInstruction& product = *attention_.product.end;
  generator_.Give(product, Narrow(product.type(), products));
  return Vector(*attention_.scores.end, attention_.scores.Follow(row, keys));
}

void AttentionRows::Store(const Buffer& result, Index row, const Affine& first, Value vector) {
  row[attention_.width_dim] = first + loops_.context().Lane(lanes_);
  loops_.Store(result, Linearize(row, attention_.root->dims()), vector);
}

Value AttentionRows::Normaliser(Value sum) {
  const Value inverse = Like(sum, 1) / sum;
  if (!attention_.is_zero_without_keys) return inverse;
  return Select(loops_.Emit(keys_) > 0, inverse, Like(sum, 0));
}

void AttentionRows::Prefetch(Op op, int64_t first, int64_t end,
                             const std::function<Index(int64_t)>& index_of) {
  for (int64_t element = first; element < end;) {
    Op stored = op;
    // Of a product, the factor that is no repeated scale.
    for (Index index = index_of(element); stored->operand_count() > 0;) {
      const bool skips =
          stored->is(Opcode::kMultiply) && stored->operand(0)->is(Opcode::kBroadcast);
      const std::vector<ReadCase> cases = generator_.Cases(*stored, index, {});
      const OperandRead& read = cases[0].reads[skips ? 1 : 0];
      stored = stored->operand(read.operand);
      index = read.index;
      if (stored->is(Opcode::kParameter)) codegen::Prefetch(generator_.AddressOf(*stored, index));
    }
    if (op->is(Opcode::kParameter)) codegen::Prefetch(generator_.AddressOf(*op, index_of(element)));
    element += kCacheLineBytes / ByteWidth(stored->type());
  }
}

void AttentionRows::PrefetchKey(const Index& group, const Affine& key, int64_t first, int64_t end) {
  Prefetch(attention_.keys(), first, end, [&](int64_t depth) {
    return attention_.ProductIndex(attention_.key_side, group, key, depth);
  });
}

void AttentionRows::PrefetchValue(const Index& group, const Affine& key) {
  Prefetch(attention_.values.end, 0, attention_.width,
           [&](int64_t column) { return attention_.ValueIndex(group, key, column); });
}

}  // namespace kiln::cpu
