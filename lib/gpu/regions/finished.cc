#include "gpu/regions/finished.h"

#include <algorithm>

#include "analysis/index_map.h"
#include "gpu/regions/instances.h"
#include "ir/combiner.h"
#include "ir/dims.h"
#include "passes/match.h"

namespace kiln::gpu {
namespace {

// One element of an instruction in a loop or before it, or of one in a fusion there.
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

// Follows elements back through a loop's body, its condition and what comes before it.
class Tracer {
 public:
  explicit Tracer(const HloInstruction& loop) : loop_(loop), next_(*loop.callee(0)->root()) {}

  // Which leaf of the state it is, or -1.
  int64_t LeafOf(const HloInstruction& op) const {
    const bool is_state = op.is(Opcode::kGetTupleElement) &&
                          op.operand(0)->is(Opcode::kParameter) &&
                          (&op.parent() == loop_.callee(0) || &op.parent() == loop_.callee(1));
    return is_state ? op.attrs<IndexAttrs>().index : -1;
  }
  bool IsInvariant(int64_t leaf) const { return leaf >= 0 && LeafOf(*next_.operand(leaf)) == leaf; }

  // Where it is computed, however it was fused, copied or hoisted.
  Element Origin(const Element& element) const {
    const auto& [op, index, fusion] = element;
    if (op->is(Opcode::kParameter) && fusion != nullptr)
      return Origin({fusion->operand(op->attrs<IndexAttrs>().index), index});
    if (IsInvariant(LeafOf(*op))) return Origin({loop_.operand(0)->operand(LeafOf(*op)), index});
    if (op->is(Opcode::kFusion) && op->shape().is_array())
      return Origin({op->callee()->root(), index, op});
    if (op->is(Opcode::kCopy)) return Origin(element.Of({0, index}));
    if (op->is(Opcode::kBitcast) && op->type() == op->operand(0)->type())
      return Origin(element.Of({0, Reshape(index, op->dims(), op->operand(0)->dims())}));
    if (HasFixedSource(*op))
      return Origin(element.Of(CasesAt(*op, index, {}, nullptr)[0].reads[0]));
    return element;
  }

  // A predicate without its negations, and whether their number is odd.
  std::pair<Element, bool> Plain(const Element& predicate) const {
    const Element origin = Origin(predicate);
    if (!origin.op->is(Opcode::kNot)) return {origin, false};
    const auto [plain, is_negated] = Plain(origin.Of({0, origin.index}));
    return {plain, !is_negated};
  }

  // True only if the same ops make them from the same state.
  bool AreEqual(Element a, Element b) {
    a = Origin(a);
    b = Origin(b);
    const HloInstruction &x = *a.op, &y = *b.op;
    if (&x == &y && a.fusion == b.fusion && a.index == b.index) return true;
    if (--ops_left_ < 0 || x.opcode() != y.opcode() || x.attrs() != y.attrs() ||
        !x.shape().is_array() || x.type() != y.type())
      return false;
    if (LeafOf(x) >= 0 || x.is(Opcode::kConstant))
      return LeafOf(x) == LeafOf(y) && a.index == b.index;
    if (x.is(Opcode::kReduce)) {
      const std::optional<Opcode> combiner = CombinerOpcode(*x.callee());
      if (!combiner || combiner != CombinerOpcode(*y.callee()) ||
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
  const HloInstruction &loop_, &next_;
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
  const auto is_array = [](const HloInstruction* leaf) { return leaf->shape().is_array(); };
  if (!next.is(Opcode::kTuple) || !std::ranges::all_of(next.operands(), is_array)) return false;
  Tracer tracer(loop);
  const Affine instance = tracer.context.Variable(0, count - 1);
  const auto [asked, asks_negation] =
      tracer.Plain({AskedOfAll(condition, count), {instance}, &condition});
  for (int64_t leaf = 0; leaf < next.operand_count(); ++leaf) {
    const HloInstruction& array = *next.operand(leaf);
    if (tracer.IsInvariant(leaf)) continue;
    const int64_t run = run_bytes[leaf] / ByteWidth(array.type());
    if (run == 0 || run_bytes[leaf] % ByteWidth(array.type()) != 0) return false;
    const Index own = tracer.context.Variables({array.shape().element_count() / count / run, run});
    const Index index =
        Delinearize(OffsetOfOwn(own[0] * run + own[1], instance, count, run), array.dims());
    const Element select = tracer.Origin({&array, index});
    if (!select.op->is(Opcode::kSelect)) return false;
    const auto [tested, tests_negation] = tracer.Plain(select.Of({0, select.index}));
    const Element kept =
        tracer.Origin(select.Of({asks_negation == tests_negation ? 2 : 1, select.index}));
    if (tracer.LeafOf(*kept.op) != leaf || kept.index != index || !tracer.AreEqual(tested, asked))
      return false;
  }
  return true;
}

}  // namespace kiln::gpu
