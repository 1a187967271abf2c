#include "cpu/passes/scaled_blocks.h"

#include <algorithm>
#include <numeric>

#include "analysis/index_map.h"
#include "codegen/code/dot_products.h"
#include "cpu/thresholds.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "kiln/formula.h"

namespace kiln::cpu {

using enum ElementType;

std::optional<Blocks> ChooseBlocks(const HloInstruction& contraction, const IntegerWeights& weights,
                                   const Machine& machine) {
  if (!machine.multiplies_bytes && !machine.multiplies_words) return std::nullopt;
  const int64_t run = std::gcd(weights.run, InnerDims(contraction).back());
  const auto longest = [&](int64_t most, int64_t unit, int64_t group,
                           ElementType codes) -> std::optional<Blocks> {
    const int64_t lowest = codes == kS8 ? -128 : 0, highest = lowest + (1 << BitWidth(codes)) - 1;
    const bool fits = weights.least >= lowest && weights.most <= highest;
    for (int64_t length = most; length >= kShortestBlock; length -= unit) {
      if (run % length == 0) return Blocks{length, group, codes, fits ? 0 : lowest - weights.least};
    }
    return std::nullopt;
  };
  if (weights.most - weights.least < 16) {
    if (const auto blocks = longest(4 * codegen::kMostNibbleSteps, 8, 4, kU4)) return blocks;
  }
  const int64_t bytes = contraction.is(Opcode::kDot) ? kLongestByteBlock : kLongestPixelBlock;
  if (machine.multiplies_bytes) return longest(bytes, 4, 4, machine.mixes_signs ? kU8 : kS8);
  // The sum of a block must fit 32 bits.
  const ElementType codes = weights.least < 0 ? kS8 : kU8;
  return longest((int64_t{1} << 31) / (1 << 15) / (codes == kS8 ? 128 : 256), 2, 2, codes);
}

void RoundInput(Builder& b, HloInstruction& op) {
  using namespace formula;
  const Tiling tiling = TilingOf(op);
  const ElementType type = tiling.depth_group == 2 ? kS16 : kS8;
  const int64_t rank = op.operand(0)->shape().rank();
  const auto* dot = op.attrs_if<DotAttrs>();
  const int64_t depth = dot != nullptr ? dot->lhs_contracting.back() : rank - 1;
  const Dims order = Join(Complement(rank, {depth}), Dims{depth});
  const Value rows = Transpose({&b, op.operand(0)}, order);
  Dims dims = rows.dims();
  dims.back() /= tiling.scale_block;
  dims.push_back(tiling.scale_block);
  const Value x = Reshape(rows, dims);

  // Without their signs, the bits of floats are in order, with the NaNs last.
  const Value magnitudes = BitcastConvert(Abs(x), kS32);
  const Op largest = b.Reduce({magnitudes.op}, {b.Full(Shape(kS32, {}), 0)}, {rank},
                              MakeCombiner(op.parent().module(), Opcode::kMaximum, kS32));
  const Value peak = BitcastConvert({&b, largest}, kF32);
  const auto spread = [&](Value each) { return Broadcast(each, dims, Sequence(0, rank)); };
  const double most = (1 << (BitWidth(type) - 1)) - 1;
  // A smaller scale would be flushed to zero, and its inverse might overflow.
  const Value scales = Apply(Opcode::kOptBarrier, {Max(peak * (1 / most), 0x1p-126)});
  const Value nearest = Apply(Opcode::kRoundNearestEven, {x * spread(1 / scales)});
  const Value codes = Apply(Opcode::kOptBarrier, {Convert(nearest, type)});
  const Value rounded = Reshape(Convert(codes, kF32) * spread(scales), rows.dims());
  if (rounded.op != nullptr) op.SetOperand(0, Transpose(rounded, InversePermutation(order)).op);
}

}  // namespace kiln::cpu
