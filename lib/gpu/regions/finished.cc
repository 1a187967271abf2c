#include "gpu/regions/finished.h"

#include <algorithm>

#include "analysis/index_map.h"
#include "gpu/regions/instances.h"
#include "ir/combiner.h"
#include "ir/dims.h"
#include "passes/control/rebuild.h"
#include "passes/match.h"

namespace kiln::gpu {
namespace {

// One element of an instruction in a loop, or of one in a fusion there.
struct Element {
  const HloInstruction* op;
  Index index;
  const HloInstruction* fusion = nullptr;

  Element Of(const OperandRead& read) const {
    return {op->operand(read.operand), read.index, fusion};
  }
};

bool HasFixedSource(const HloInstruction& op) {
  return op.is(Opcode::kBroadcast) || op.is(Opcode::kReshape) || op.is(Opcode::kReverse) ||
         op.is(Opcode::kSlice) || op.is(Opcode::kTranspose);
}

// Where it is computed, however it was fused or copied.
Element Origin(const Element& element) {
  const auto& [op, index, fusion] = element;
  if (op->is(Opcode::kParameter) && fusion != nullptr)
    return Origin({fusion->operand(op->attrs<IndexAttrs>().index), index});
  if (op->is(Opcode::kFusion) && op->shape().is_array())
    return Origin({op->callee()->root(), index, op});
  if (op->is(Opcode::kCopy)) return Origin(element.Of({0, index}));
  if (op->is(Opcode::kBitcast) && op->type() == op->operand(0)->type())
    return Origin(element.Of({0, Reshape(index, op->dims(), op->operand(0)->dims())}));
  if (HasFixedSource(*op)) return Origin(element.Of(CasesAt(*op, index, {}, nullptr)[0].reads[0]));
  return element;
}

// Which leaf of the state it is, and where in that.
using Place = std::pair<std::optional<int64_t>, Index>;
Place InState(const Element& element) {
  const Element origin = Origin(element);
  return {ParameterElement(*origin.op), origin.index};
}

}  // namespace

const HloInstruction* AskedOfAll(const HloInstruction& fusion, int64_t count) {
  const HloInstruction& any = *fusion.callee()->root();
  const bool fits = any.is(Opcode::kReduce) && any.shape() == Shape(ElementType::kPred, {}) &&
                    any.operand(0)->dims() == Dims{count} &&
                    CombinerOpcode(*any.callee()) == Opcode::kOr && IsSplat(any.operand(1), 0);
  return fits ? any.operand(0) : nullptr;
}

bool KeepsFinishedInstances(const HloInstruction& loop, int64_t count, const Dims& run_bytes) {
  const HloInstruction &condition = *loop.callee(1)->root(), &next = *loop.callee(0)->root();
  const auto is_array = [](const HloInstruction* leaf) { return leaf->shape().is_array(); };
  if (!next.is(Opcode::kTuple) || !std::ranges::all_of(next.operands(), is_array)) return false;
  AffineContext context;
  const Affine instance = context.Variable(0, count - 1);
  const Place goes_on = InState({AskedOfAll(condition, count), {instance}, &condition});
  for (int64_t leaf = 0; goes_on.first && leaf < next.operand_count(); ++leaf) {
    if (IsInvariant(loop, leaf)) continue;
    const HloInstruction& array = *next.operand(leaf);
    const int64_t run = run_bytes[leaf] / ByteWidth(array.type());
    if (run == 0 || run_bytes[leaf] % ByteWidth(array.type()) != 0) return false;
    const Index own = context.Variables({array.shape().element_count() / count / run, run});
    const Place old = {
        leaf, Delinearize(OffsetOfOwn(own[0] * run + own[1], instance, count, run), array.dims())};
    const Element value = Origin({&array, old.second});
    const auto operand = [&](int64_t i) { return InState(value.Of({i, value.index})); };
    const bool is_kept = value.op->is(Opcode::kSelect)
                             ? operand(0) == goes_on && operand(2) == old
                             : value.op->is(Opcode::kAnd) && old == goes_on &&
                                   (operand(0) == old || operand(1) == old);
    if (!is_kept) return false;
  }
  return goes_on.first.has_value();
}

}  // namespace kiln::gpu
