#include "cpu/cost.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <utility>

#include "analysis/lane_patterns.h"
#include "codegen/reduction.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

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
    const double cycles = AccessCycles(offset, native_lanes_);
    trace_.cycles += count * cycles;
    trace_.size += std::min<int64_t>(std::ceil(cycles / Registers(offset.lanes())), native_lanes_);
    trace_.quotients += offset.QuotientCount();
  }

  void VisitReduction(const HloInstruction& op, const Index& index, double count) {
    const codegen::InnerLoops loops = codegen::PlanInnerLoops(op, index, native_lanes_);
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
      const auto runs = MovesData(op.opcode()) ? LaneRuns(option) : std::nullopt;
      if (!runs) VisitCase(op, option, lanes, count);
      for (size_t i = 0; runs && i < runs->size(); ++i) {
        trace_.cycles += count * kOpCycles * Registers(lanes);
        VisitCase(op, (*runs)[i].reads, lanes, count);
      }
    }
  }

  void VisitCase(const HloInstruction& op, const ReadCase& option, int lanes, double count) {
    for (const Affine& condition : option.conditions) {
      trace_.conditions.push_back(condition);
      trace_.cycles +=
          count * (condition.lanes() == 1 ? kOpCycles : kBlendCycles * Registers(lanes));
      trace_.quotients += condition.QuotientCount();
      ++trace_.size;
    }
    for (const OperandRead& read : option.reads)
      Visit(*op.operand(read.operand), read.index, count);
  }

  double Registers(int lanes) const { return static_cast<double>(CeilDiv(lanes, native_lanes_)); }

  AffineContext& context_;
  int native_lanes_;
  const HloInstruction* given_;
  std::set<std::pair<int64_t, Dims>> seen_;
  Trace trace_;
};

}  // namespace

double OpCycles(const HloInstruction& instruction) {
  switch (instruction.opcode()) {
    case Opcode::kParameter:
    case Opcode::kConstant:
    case Opcode::kTuple:
    case Opcode::kGetTupleElement:
    case Opcode::kBitcastConvert:
      return 0;
    case Opcode::kMask:
    case Opcode::kPad:
    case Opcode::kConcatenate:
      return kBlendCycles;
    case Opcode::kReduce:
    case Opcode::kReduceWindow: {
      double cycles = 0;
      for (const HloInstruction* op : instruction.callee()->PostOrder()) cycles += OpCycles(*op);
      return cycles;
    }
    case Opcode::kDivide:
    case Opcode::kSqrt:
      return IsFloat(instruction.type()) ? kDivideCycles : kExpensiveCycles;
    default:
      if (MovesData(instruction.opcode())) return 0;
      return IsExpensive(instruction.opcode()) ? kExpensiveCycles : kOpCycles;
  }
}

double AccessCycles(const Affine& offset, int native_lanes) {
  const int lanes = offset.lanes();
  const auto registers = static_cast<double>(CeilDiv(lanes, native_lanes));
  if (lanes == 1 || IsContiguous(offset)) return kOpCycles * registers;
  double loads = 0;
  for (const Windows& windows : WindowsOf(offset, native_lanes))
    loads += static_cast<double>(windows.starts.size());
  if (loads > 0) return kWindowCycles * loads;
  return kLaneCycles * lanes + kQuotientCycles * registers * offset.Varying().QuotientCount();
}

int64_t TasksFor(double cycles) {
  const double tasks =
      std::max(std::min(cycles / kMinTaskCycles, kFewTasks), cycles / kLargeTaskCycles);
  return std::bit_floor(static_cast<unsigned>(std::clamp(tasks, 1.0, kMaxTasks)));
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

}  // namespace kiln::cpu
