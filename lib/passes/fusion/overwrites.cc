#include "passes/fusion/overwrites.h"

#include "analysis/reads.h"
#include "kiln/computation.h"

namespace kiln {

std::vector<BufferPair> ElementwiseOverwrites(const HloInstruction& fusion) {
  AffineContext context;
  const HloInstruction& root = *fusion.callee()->root();
  const Index index = context.Variables(IndexDims(root));
  const Affine offset = Linearize(index, IndexDims(root));
  std::vector<bool> own(fusion.operand_count(), true);
  for (const Evaluation& read : EvaluationsOf(root, index, context)) {
    if (read.op->is(Opcode::kParameter) && Linearize(read.index, read.op->dims()) != offset)
      own[read.op->attrs<IndexAttrs>().index] = false;
  }
  const std::vector<Shape> results = fusion.shape().Leaves();
  std::vector<BufferPair> pairs;
  for (int64_t result = 0; result < results.size(); ++result) {
    for (int64_t operand = 0; operand < fusion.operand_count(); ++operand) {
      if (own[operand] && HasSameElements(results[result], fusion.operand(operand)->shape()))
        pairs.push_back({result, operand});
    }
  }
  return pairs;
}

}  // namespace kiln
