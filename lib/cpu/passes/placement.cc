// It knows at which indices and how often each kernel would compute an instruction, and so can
// compare two times: that of computing it in each of them, and that of storing it once and loading
// it there.
#include "cpu/passes/placement.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "analysis/index_map.h"
#include "analysis/inner_limits.h"
#include "analysis/views.h"
#include "cpu/cost.h"
#include "cpu/routines/routines.h"
#include "cpu/thresholds.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "passes/fusion/placer.h"

namespace kiln::cpu {
namespace {

// One evaluation of an instruction, in the code of one kernel.
struct Read {
  // kInner is inside a reduction's loops, or on the way to an index. Under kGathered, each lane is
  // somewhere else.
  enum class Role : uint8_t { kPlain, kInner, kGathered, kLeftFactor, kRightFactor, kPanels };
  const HloInstruction* kernel;
  Index index;
  double elements;
  Role role = Role::kPlain;
  // How far apart its lanes are, as under a reduction of short rows.
  double stride = 1;
};

class CpuPlacer final : public Placer {
 public:
  CpuPlacer(const HloComputation& computation, const Machine& machine, const Hazards& hazards,
            const InstructionSet& late_parts)
      : Placer(computation, late_parts),
        machine_(machine),
        hazards_(hazards),
        nodes_(computation.id_limit()) {}

 private:
  struct Node {
    // Computing one register of it, with the operands that nothing else uses.
    double cycles = 0;
    // What those ops load for one element.
    int64_t loaded_bytes = 0;
    bool views_panels = false;
    // It is a mask at which a reduction can stop, or a view of one.
    bool ends_loop = false;
    std::map<Dims, Read> reads;
    // If it is a kernel's root.
    int64_t kernel_ops = 0;
    std::optional<bool> has_lanes_along_terms;  // Once it has a long reduction.
  };

  Node& At(const HloInstruction& op) { return nodes_[op.id()]; }

  void Estimate(const HloInstruction& op) override {
    At(op).cycles = RegisterCycles(op);
    for (const HloInstruction* mask : FindInnerLimits(op, context_).ops) At(*mask).ends_loop = true;
  }

  // How often a kernel takes its left operand: once for each tile, of two registers, across its
  // columns.
  double LeftPasses(const HloInstruction& root) const {
    return std::ceil(Registers(MatrixSizesOf(*FactsOf(root).contraction).columns) / 2);
  }

  double LoadCycles(const HloInstruction& op) const {
    return op.shape().byte_size() > machine_.l1_bytes ? kFarLoadCycles : kOpCycles;
  }

  // Reading across the last dimension takes shuffles or gathers.
  static bool CrossesLanes(const HloInstruction& op) {
    if (op.dims().empty()) return false;
    const int64_t last = op.shape().rank() - 1;
    if (op.is(Opcode::kTranspose)) return op.attrs<DimsAttrs>().dims[last] != last;
    if (op.is(Opcode::kSlice)) return op.attrs<SliceAttrs>().strides[last] != 1;
    return op.is(Opcode::kGather) && !Contains(op.attrs<GatherAttrs>().offset_dims, last);
  }

  double RegisterCycles(const HloInstruction& op) {
    if (!IsFusible(op)) return 0;
    double cycles = OpCycles(op) + (CrossesLanes(op) ? kCrossingCycles : 0);
    for (const HloInstruction* operand : op.operands()) {
      if (operand->is(Opcode::kConstant) && operand->dims().empty()) continue;
      // What an op repeats is better stored before it than after.
      const bool is_repeated = MovesData(op.opcode()) && Elements(*operand) < Elements(op) &&
                               !op.is(Opcode::kConcatenate);
      const bool comes_along = IsFusible(*operand) && !TilingOf(*operand).tiled && !is_repeated &&
                               (operand->is(Opcode::kBroadcast) || HasOneUser(*operand));
      cycles += comes_along ? At(*operand).cycles : LoadCycles(*operand);
      if (Elements(*operand) >= Elements(op) && !is_repeated)
        At(op).loaded_bytes += comes_along ? At(*operand).loaded_bytes : ByteWidth(operand->type());
    }
    return cycles * Steps(op);
  }

  bool IsRoutineCall(const HloInstruction& call) const override { return IsRoutine(call); }

  void ReadWhole(const HloInstruction& root, const HloInstruction& value) override {
    const Read whole = {&root, context_.Variables(IndexDims(value)), Elements(value)};
    &root == &value ? Follow(value, whole) : AddRead(value, whole);
  }

  void Settle(const HloInstruction& op, bool is_inlined) override {
    for (const auto& [key, read] : std::exchange(At(op).reads, {})) {
      if (is_inlined) Follow(op, read);
    }
  }

  bool CanBeView(const HloInstruction& op) override {
    if (op.is(Opcode::kReshape)) return true;
    if (!op.is(Opcode::kSlice) || !ContiguousOffset(op)) return false;
    if (*ContiguousOffset(op) % kCacheLineBytes != 0 && FeedsCustomCall(op)) return false;
    // Only of what is in memory anyway, and stays as it is while the view is read.
    const HloInstruction& whole = *op.operand(0);
    return (!IsFusible(whole) || FactsOf(whole).needs_memory ||
            FactsOf(whole).epilogue == &whole) &&
           (!hazards_.IsOverwritten(whole) || TakesSmallPart(op));
  }

  bool ShouldInline(const HloInstruction& op) override {
    const Node& node = At(op);
    if (node.views_panels) return true;  // Packing has decided.
    if (node.reads.empty() || !MayInline(op)) return false;
    if (node.ends_loop) return true;

    const double load = LoadCycles(op);
    double inlined = 0, stored = 0;
    if (!FactsOf(op).needs_memory)
      stored = kKernelCycles + Registers(Elements(op)) * (node.cycles + kStoredValueFactor * load);
    for (const auto& [key, read] : node.reads) {
      // A limit, for the sake of compile time. A splat adds no code.
      if (!RepeatsScalar(op) && At(*read.kernel).kernel_ops > kMaxKernelOps) return false;
      inlined += CyclesWhereRead(op, read);
      stored += Registers(read.elements) * load;
      // Shuffling takes as long as the bytes that it passes over.
      const double shuffles = Registers(read.elements) * (read.stride - 1) * kWindowCycles / 4;
      inlined += shuffles * static_cast<double>(node.loaded_bytes);
      stored += shuffles * ByteWidth(op.type());
    }
    return inlined < stored;
  }

  // What rules inlining out, however quick it seems.
  bool MayInline(const HloInstruction& op) {
    const Node& node = At(op);
    // It must be read before an update in place changes what it reads.
    if (FactsOf(op).must_be_copied) return false;
    // The loops around a long reduction group its terms, so two copies could round differently.
    // Copies of other ops are limited for the sake of compile time.
    const int64_t most = Steps(Core(op)) > kShortReduction
                             ? 1
                             : kMaxCopies * (op.is(Opcode::kBroadcast) ? kBroadcastsPerOp : 1);
    return RepeatsScalar(op) || std::ssize(node.reads) <= most;
  }

  double Registers(double elements) const { return std::ceil(elements / NativeLanes(machine_)); }

  // The time that computing `op` adds to a kernel that reads it.
  double CyclesWhereRead(const HloInstruction& op, const Read& read) {
    const Node& kernel = At(*read.kernel);
    const double in_vectors = Registers(read.elements) * At(op).cycles;
    const double lane_by_lane = in_vectors * NativeLanes(machine_);
    // Tiles take the left operand's elements one by one, each many times, so only a view is free.
    if (read.role == Read::Role::kLeftFactor)
      return IsStridedView(op, read.index) ? in_vectors : lane_by_lane * LeftPasses(*read.kernel);
    if (read.role == Read::Role::kRightFactor && SplitsLanes(op, read.index)) return lane_by_lane;
    if (read.role == Read::Role::kGathered && !IsStridedView(op, read.index)) return lane_by_lane;

    // A reduction needs loops that are planned for it. Those of tiles never are, and for a long one
    // neither are a scatter's, another reduction's, or those whose lanes run the other way.
    const HloInstruction& core = Core(op);
    if (Reduces(core.opcode()) && FactsOf(*read.kernel).epilogue != nullptr) return lane_by_lane;
    if (Steps(core) <= kShortReduction) return in_vectors;
    const bool along_terms = HasLanesAlongTerms(core);
    if (read.role != Read::Role::kPlain || read.kernel->is(Opcode::kScatter) ||
        kernel.has_lanes_along_terms.value_or(along_terms) != along_terms) {
      return lane_by_lane;
    }
    if (!along_terms) return in_vectors;
    // The ops after it then run on one lane, a cycle each, but for those that fit in the waits of
    // its loop.
    const double after = (read.elements - Registers(read.elements)) * kernel.kernel_ops;
    const double waits =
        std::max(read.elements / NativeLanes(machine_), 1.0) * Steps(core) * kStepLatency;
    return in_vectors + std::max(after - waits, 0.0);
  }

  // Whether a long reduction's terms are near each other, while its results' are not.
  bool HasLanesAlongTerms(const HloInstruction& op) {
    const Index inner = context_.Variables(InnerDims(op));
    const auto cases = CasesAt(op, context_.Variables(IndexDims(op)), inner, nullptr);
    if (cases.empty() || op.is(Opcode::kReduceWindow)) return false;
    const OperandRead& read = cases[0].reads[0];
    const Affine offset = Linearize(read.index, op.operand(read.operand)->dims());
    // A depthwise convolution's last loop has one step, and its lanes run along the features.
    const int64_t stride = offset.FactorOf(inner.back());
    return stride > 0 && stride <= kNearStride;
  }

  // Whether it costs nothing to find its elements.
  bool IsStridedView(const HloInstruction& op, const Index& index) {
    if (!MovesData(op.opcode()) || op.is(Opcode::kGather)) return false;
    const auto cases = CasesAt(
        op, index, {}, [&](auto&, auto&, int64_t max) { return context_.Variable(0, max); });
    if (!cases[0].conditions.empty()) return false;
    const OperandRead& read = cases[0].reads[0];
    return Linearize(read.index, op.operand(read.operand)->dims()).QuotientCount() == 0;
  }

  // Whether packing a panel through it would take a division for each element.
  bool SplitsLanes(const HloInstruction& op, const Index& index) {
    if (!op.is(Opcode::kTranspose)) return false;
    const OperandRead read = CasesAt(op, index, {}, nullptr)[0].reads[0];
    return Linearize(read.index, op.operand(0)->dims()).Varying().QuotientCount() > 0;
  }

  // `index` of a contraction's right operand, for a panel's worth of columns.
  Index AcrossPanel(const HloInstruction& contraction, Index index) {
    const int64_t dim = ColumnDims(contraction).back(), size = contraction.operand(1)->dims()[dim];
    const int lanes = static_cast<int>(kCacheLineBytes / ByteWidth(contraction.type()));
    if (size >= lanes)
      index[dim] = context_.Variable(0, size / lanes - 1) * lanes + context_.Lane(lanes);
    return index;
  }

  // Passes a read of `op` on to its operands.
  void Follow(const HloInstruction& op, const Read& read) {
    At(*read.kernel).kernel_ops += IsExpensive(op.opcode()) ? kOpsOfExpensive : 1;
    const double steps = Steps(op);
    if (steps > kShortReduction && !TilingOf(op).tiled)
      At(*read.kernel).has_lanes_along_terms = HasLanesAlongTerms(op);
    std::set<const HloInstruction*> reached;
    const auto start = [&](const HloInstruction& source, const Index& at, int64_t max) {
      AddRead(source, {read.kernel, at, max == 0 ? 0 : read.elements, Read::Role::kInner});
      reached.insert(&source);
      return context_.Variable(0, max);
    };
    for (const ReadCase& option :
         CasesAt(op, read.index, context_.Variables(InnerDims(op)), start)) {
      for (const auto& [operand, index] : option.reads) {
        Read next = {read.kernel, index, read.elements * steps,
                     steps > 1 ? Read::Role::kInner : read.role};
        if (IsElementwise(op.opcode()) || op.is(Opcode::kReshape)) next.stride = read.stride;
        if (op.is(Opcode::kReduce) && steps <= kShortReduction &&
            Elements(op) >= kMinElementsToCut && HasLanesAlongTerms(op))
          next.stride = steps;
        if (TilingOf(op).tiled) {
          next.elements = Elements(*op.operand(operand));
          // Tiles look into both operands for their integers and scales.
          const bool is_laid_out =
              operand == 0 ? TilingOf(op).scale_block > 0 : TilingOf(op).packed;
          next.role = is_laid_out    ? Read::Role::kPanels
                      : operand == 0 ? Read::Role::kLeftFactor
                                     : Read::Role::kRightFactor;
          if (operand == 1) next.index = AcrossPanel(op, index);
        } else if (op.is(Opcode::kGather) && CrossesLanes(op) && next.role == Read::Role::kPlain) {
          next.role = Read::Role::kGathered;
        } else if (op.is(Opcode::kConcatenate) || op.is(Opcode::kPad)) {
          next.elements *= std::min(1.0, Elements(*op.operand(operand)) / Elements(op));
        }
        AddRead(*op.operand(operand), std::move(next));
        reached.insert(op.operand(operand));
      }
    }
    // Initial values, and operands that this read never reaches.
    for (const HloInstruction* operand : op.operands()) {
      if (reached.contains(operand)) continue;
      AddRead(*operand,
              {read.kernel, context_.Variables(IndexDims(*operand)), 1, Read::Role::kInner});
    }
  }

  void AddRead(const HloInstruction& op, Read read) {
    At(op).views_panels |= read.role == Read::Role::kPanels;
    Dims key = Join(Dims{read.kernel->id(), static_cast<int64_t>(read.role)}, KeyOf(read.index));
    At(op).reads.emplace(std::move(key), std::move(read));
  }

  const Machine& machine_;
  const Hazards& hazards_;
  AffineContext context_;
  std::vector<Node> nodes_;
};

}  // namespace

std::vector<Placement> PlaceValues(const HloComputation& computation,
                                   const std::vector<HloInstruction*>& also_stored,
                                   const Machine& machine) {
  return PlaceAroundUpdates(computation, [&](const Hazards& hazards, const InstructionSet& late) {
    return CpuPlacer(computation, machine, hazards, late).Run(also_stored);
  });
}

}  // namespace kiln::cpu
