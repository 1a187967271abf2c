#include "analysis/trace.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/combiner.h"
#include "analysis/cost.h"
#include "ir/dims.h"

namespace kiln {
namespace {

// The latency of an accumulation, which bounds a step however little it does.
constexpr double kStepLatency = 4;
// Joining the lanes of a vector into one.
constexpr double kHorizontalCycles = 8;

class Tracer {
 public:
  Tracer(AffineContext& context, int native_lanes, const HloInstruction* given)
      : context_(context), native_lanes_(native_lanes), given_(given) {}

  void Visit(const HloInstruction& op, const Index& index, double count) {
    if (&op == given_ || op.is(Opcode::kConstant)) return;
    if (!seen_.emplace(op.id(), KeyOf(index)).second) return;
    if (op.is(Opcode::kParameter)) return VisitLoad(op, Linearize(index, op.dims()), count);
    if (Reduces(op.opcode())) return VisitReduction(op, index, count);
    if (op.is(Opcode::kIota))
      trace_.quotients += index[op.attrs<IndexAttrs>().index].QuotientCount();
    VisitStep(op, index, {}, count);
  }

  Trace& trace() { return trace_; }

 private:
  void VisitLoad(const HloInstruction& source, const Affine& offset, double count) {
    trace_.loads.push_back({&source, offset, count});
    trace_.cycles += count * AccessCycles(offset, native_lanes_);
    trace_.size += offset.lanes() == 1 || IsCompact(offset) ? 1 : native_lanes_;
    trace_.quotients += offset.QuotientCount();
  }

  void VisitReduction(const HloInstruction& op, const Index& index, double count) {
    const InnerLoops loops = PlanInnerLoops(op, index, native_lanes_);
    Dims steps = loops.sizes;
    steps.back() /= loops.lanes;
    Index inner = context_.Variables(steps);
    inner.back() = inner.back() * loops.lanes + context_.Lane(loops.lanes);
    const double trips = count * static_cast<double>(Product(loops.sizes)) / loops.lanes;
    const double before = trace_.cycles;
    VisitStep(op, index, Reshape(inner, loops.sizes, InnerDims(op)), trips);
    trace_.cycles = std::max(trace_.cycles, before + trips * kStepLatency);
    if (loops.lanes > 1) trace_.cycles += count * kHorizontalCycles * (1 + OpCycles(op));
    if (op.callees().empty()) return;
    for (int64_t i = op.operand_count() / 2; i < op.operand_count(); ++i) {
      Visit(*op.operand(i), {}, count);
    }
  }

  void VisitStep(const HloInstruction& op, const Index& index, const Index& inner, double count) {
    const int lanes = std::max(Lanes(index), Lanes(inner));
    const double cycles = OpCycles(op);
    trace_.size += IsExpensive(op.opcode()) ? static_cast<int64_t>(cycles) : cycles > 0;
    const auto start = [&](const HloInstruction& source, const Index& at, int64_t max) {
      if (max > 0) Visit(source, at, count);
      return context_.Variable(0, max, Lanes(at));
    };
    if (!MovesData(op.opcode())) trace_.cycles += count * cycles * Registers(lanes);
    for (const ReadCase& option : CasesAt(op, index, inner, start)) {
      for (const Affine& condition : option.conditions) {
        trace_.conditions.push_back(condition);
        trace_.cycles += count * (condition.lanes() == 1 ? 0.5 : 2 * Registers(lanes));
        trace_.quotients += condition.QuotientCount();
        ++trace_.size;
      }
      for (const OperandRead& read : option.reads)
        Visit(*op.operand(read.operand), read.index, count);
    }
  }

  double Registers(int lanes) const { return static_cast<double>(CeilDiv(lanes, native_lanes_)); }

  AffineContext& context_;
  int native_lanes_;
  const HloInstruction* given_;
  std::set<std::pair<int64_t, Dims>> seen_;
  Trace trace_;
};

// How many of a reduce's last inner loops run over neighbouring dimensions of its operand.
int64_t AdjacentTrailingLoops(const HloInstruction& op) {
  if (!op.is(Opcode::kReduce)) return 1;
  Dims reduced = op.attrs<DimsAttrs>().dims;
  std::sort(reduced.rbegin(), reduced.rend());
  int64_t count = 1;
  while (count < reduced.size() && reduced[count] == reduced[0] - count) ++count;
  return count;
}

}  // namespace

InnerLoops PlanInnerLoops(const HloInstruction& op, const Index& index, int native_lanes) {
  InnerLoops loops = {InnerDims(op)};
  Dims& sizes = loops.sizes;
  if (sizes.empty()) sizes = {1};
  // A window is folded in order: running sums and select-and-scatter's expansion rely on it.
  if (Lanes(index) > 1 || op.is(Opcode::kReduceWindow) || native_lanes == 1) return loops;

  for (int64_t n = AdjacentTrailingLoops(op); n > 1 && sizes.back() % native_lanes != 0; --n) {
    sizes[sizes.size() - 2] *= sizes.back();
    sizes.pop_back();
  }
  while (sizes.size() > 1 && sizes.back() == 1) sizes.pop_back();
  // Without an identity every lane starts from the initial value, so short folds stay in order.
  const bool has_identity = op.callees().empty() || IdentityOf(*op.callee());
  if (sizes.back() < (has_identity ? 4 : 4 * native_lanes)) return loops;
  // Several registers of accumulators hide the latency of combining.
  int64_t lanes = (op.shape().is_tuple() ? 2 : 4) * native_lanes;
  while (lanes > native_lanes && (lanes > sizes.back() || 2 * lanes > Product(sizes))) lanes /= 2;
  loops.lanes = static_cast<int>(std::min(lanes, sizes.back()));
  return loops;
}

Trace TraceElement(const HloInstruction& value, const Index& index, AffineContext& context,
                   int native_lanes, const HloInstruction* given) {
  Tracer tracer(context, native_lanes, given);
  tracer.Visit(value, index, 1);
  return std::move(tracer.trace());
}

std::vector<Trace::Load> LoadsAt(const HloInstruction& value, const Index& index,
                                 AffineContext& context) {
  return TraceElement(value, index, context, 1).loads;
}

}  // namespace kiln
