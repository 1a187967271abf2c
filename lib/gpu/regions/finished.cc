#include "gpu/regions/finished.h"

#include <algorithm>

#include "analysis/index_map.h"
#include "gpu/regions/instances.h"
#include "ir/combiner.h"
#include "ir/dims.h"
#include "passes/match.h"

namespace kiln::gpu {
namespace {

// One element of an instruction of a loop's body or condition, or of one in a fusion there.
struct Element {
  const HloInstruction* op;
  Index index;
  const HloInstruction* fusion = nullptr;

  Element Of(const OperandRead& read) const {
    return {op->operand(read.operand), read.index, fusion};
  }
  bool IsState() const {
    return fusion == nullptr && op->is(Opcode::kGetTupleElement) &&
           op->operand(0)->is(Opcode::kParameter);
  }
};

bool HasFixedSource(const HloInstruction& op) {
  return op.is(Opcode::kBroadcast) || op.is(Opcode::kReshape) || op.is(Opcode::kReverse) ||
         op.is(Opcode::kSlice) || op.is(Opcode::kTranspose);
}

// Where it is computed, however it was fused and copied.
Element Origin(const Element& element) {
  const auto& [op, index, fusion] = element;
  if (op->is(Opcode::kParameter) && fusion != nullptr)
    return Origin({fusion->operand(op->attrs<IndexAttrs>().index), index});
  if (op->is(Opcode::kFusion)) return Origin({op->callee()->root(), index, op});
  if (op->is(Opcode::kCopy)) return Origin(element.Of({0, index}));
  if (op->is(Opcode::kBitcast) && op->type() == op->operand(0)->type())
    return Origin(element.Of({0, Reshape(index, op->dims(), op->operand(0)->dims())}));
  if (HasFixedSource(*op)) return Origin(element.Of(CasesAt(*op, index, {}, nullptr)[0].reads[0]));
  return element;
}

// Proves two elements equal, if the same ops make them from the same state.
class Comparer {
 public:
  bool AreEqual(Element a, Element b) {
    a = Origin(a);
    b = Origin(b);
    const HloInstruction &x = *a.op, &y = *b.op;
    if (--ops_left_ < 0 || x.opcode() != y.opcode() || x.attrs() != y.attrs() ||
        !x.shape().is_array() || x.type() != y.type())
      return false;
    if (a.IsState() || x.is(Opcode::kConstant))
      return a.IsState() == b.IsState() && a.index == b.index;
    if (x.is(Opcode::kReduce)) {
      if (!CombinerOpcode(*x.callee()) ||
          CombinerOpcode(*x.callee()) != CombinerOpcode(*y.callee()) ||
          !AreEqual(a.Of({1, {}}), b.Of({1, {}})))
        return false;
    } else if (!IsElementwise(x.opcode()) && !x.is(Opcode::kDot)) {
      return false;
    }
    if (InnerDims(x) != InnerDims(y)) return false;
    const Index inner = context.Variables(InnerDims(x));
    return std::ranges::equal(CasesAt(x, a.index, inner, nullptr)[0].reads,
                              CasesAt(y, b.index, inner, nullptr)[0].reads,
                              [&](const OperandRead& one, const OperandRead& other) {
                                return AreEqual(a.Of(one), b.Of(other));
                              });
  }

  AffineContext context;

 private:
  // A shared operand is compared once for each path to it.
  int64_t ops_left_ = 1 << 16;
};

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
  if (!next.is(Opcode::kTuple)) return false;
  Comparer comparer;
  const Affine instance = comparer.context.Variable(0, count - 1);
  const Element goes_on = {AskedOfAll(condition, count), {instance}, &condition};
  for (int64_t leaf = 0; leaf < next.operand_count(); ++leaf) {
    const HloInstruction& array = *next.operand(leaf);
    if (!array.shape().is_array()) return false;
    const auto is_old = [&](const Element& element) {
      return element.IsState() && element.op->attrs<IndexAttrs>().index == leaf;
    };
    if (is_old({&array})) continue;
    const int64_t run = run_bytes[leaf] / ByteWidth(array.type());
    if (run == 0 || run_bytes[leaf] % ByteWidth(array.type()) != 0) return false;
    const Index own =
        comparer.context.Variables({array.shape().element_count() / count / run, run});
    const Index index =
        Delinearize(OffsetOfOwn(own[0] * run + own[1], instance, count, run), array.dims());
    const Element select = Origin({&array, index});
    if (!select.op->is(Opcode::kSelect)) return false;
    const Element kept = Origin(select.Of({2, select.index}));
    if (!is_old(kept) || kept.index != index ||
        !comparer.AreEqual(select.Of({0, select.index}), goes_on))
      return false;
  }
  return true;
}

}  // namespace kiln::gpu
