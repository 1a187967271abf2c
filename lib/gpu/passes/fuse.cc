// It knows in how many threads each kernel would compute an instruction, and how often in each, and
// so can compare two times: that of computing it there, and that of one more launch that stores it.
#include "gpu/passes/fuse.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/call_graph.h"
#include "analysis/contraction.h"
#include "gpu/code_size.h"
#include "gpu/factors.h"
#include "gpu/rows.h"
#include "gpu/thresholds.h"
#include "ir/check.h"
#include "ir/dims.h"
#include "passes/fusion/overwrites.h"
#include "passes/fusion/placer.h"

namespace kiln::gpu {
namespace {

using Kind = FusionAttrs::Kind;

// An instruction as the code of one kernel reads it.
struct Read {
  const HloInstruction* kernel;
  Index index;
  double threads, times_in_each = 1;
  bool is_conditional = false;
};

class GpuPlacer final : public Placer {
 public:
  GpuPlacer(const HloComputation& computation, const Pace& pace, const InstructionSet& late_parts)
      : Placer(computation, late_parts), pace_(pace), nodes_(computation.id_limit()) {}

 private:
  struct Node {
    // Computing one element, with the operands that nothing else uses, and all that those load.
    double steps = 0, loaded_bytes = 0;
    std::map<Dims, Read> reads;

    // If it is a kernel's root: its size, and the element that its loops are at, if they can have
    // rows.
    int64_t kernel_ops = 0;
    std::optional<Index> variables;
    // Of its long reductions: the rank of their rows, their terms, and whether they run along
    // those.
    std::optional<std::tuple<int64_t, double, bool>> rows;
  };

  Node& At(const HloInstruction& op) { return nodes_[op.id()]; }

  void Estimate(const HloInstruction& op) override {
    if (!IsFusible(op)) return;
    Node& node = At(op);
    double steps = IsExpensive(op.opcode()) ? kFunctionSteps : MovesData(op.opcode()) ? 0 : 1;
    if (!op.callees().empty()) steps = static_cast<double>(OpsIn(*op.callee()));
    for (const HloInstruction* operand : op.operands()) {
      if (operand->is(Opcode::kConstant) && operand->dims().empty()) continue;
      // What an op repeats is better stored before it than after.
      const bool is_repeated = MovesData(op.opcode()) && Elements(*operand) < Elements(op) &&
                               !op.is(Opcode::kConcatenate);
      const bool comes_along = IsFusible(*operand) && !TilingOf(*operand).tiled && !is_repeated &&
                               !IsLongReduction(*operand) &&
                               (operand->is(Opcode::kBroadcast) || HasOneUser(*operand));
      const double share = op.is(Opcode::kConcatenate) ? Elements(*operand) / Elements(op) : 1;
      steps += share * (comes_along ? At(*operand).steps : kLoadSteps);
      const double taken = std::min(Elements(op) * Steps(op) / Elements(*operand), 1.0);
      node.loaded_bytes += taken * (comes_along ? At(*operand).loaded_bytes : Bytes(*operand));
    }
    node.steps = steps * Steps(op);
  }

  static double Bytes(const HloInstruction& op) {
    return static_cast<double>(op.shape().byte_size());
  }

  bool IsRoutineCall(const HloInstruction& call) const override { return !IsCheck(call); }
  bool CanBeView(const HloInstruction& op) override { return op.is(Opcode::kReshape); }

  void ReadWhole(const HloInstruction& root, const HloInstruction& value) override {
    Read whole = {&root, context_.Variables(IndexDims(value)), Elements(value)};
    const bool is_filled = root.is(Opcode::kDynamicUpdateSlice)
                               ? &value == root.operand(1)
                               : &value == &root && FactsOf(root).epilogue == nullptr;
    if (is_filled) At(root).variables = whole.index;
    // An update finds its start before its threads form groups.
    whole.is_conditional = !is_filled;
    &root == &value ? Follow(value, whole) : AddRead(value, whole);
  }

  void Settle(const HloInstruction& op, bool is_inlined) override {
    for (const auto& [key, read] : std::exchange(At(op).reads, {})) {
      if (is_inlined) Follow(op, read);
    }
  }

  bool ShouldInline(const HloInstruction& op) override {
    const Node& node = At(op);
    if (node.reads.empty() || FactsOf(op).must_be_copied) return false;
    // A tile knows tf32 by that rounding.
    if (RepeatsScalar(op) || RoundsToTf32(op)) return true;
    std::set<const HloInstruction*> kernels;
    // An iota or a view adds no more code than the load that would take its place.
    const int64_t most_ops = node.steps <= kLoadSteps ? 2 * kMaxKernelOps : kMaxKernelOps;
    for (const auto& [key, read] : node.reads) {
      if (At(*read.kernel).kernel_ops > most_ops) return false;
      kernels.insert(read.kernel);
    }
    if (IsLongReduction(Core(op)))
      return !FactsOf(op).needs_memory && node.reads.size() == 1 &&
             FitsRows(op, node.reads.begin()->second);
    if (std::ssize(node.reads) > kMaxCopies && !op.is(Opcode::kBroadcast)) return false;

    const auto each_kernel = static_cast<double>(kernels.size()) / pace_.bytes_per_step;
    double inlined = each_kernel * node.loaded_bytes, stored = each_kernel * Bytes(op);
    for (const auto& [key, read] : node.reads) {
      inlined += Rounds(read.threads) * read.times_in_each * node.steps;
      stored += Rounds(read.threads) * read.times_in_each * kLoadSteps;
    }
    if (!FactsOf(op).needs_memory) {
      stored += pace_.steps_to_start + Rounds(Elements(op)) * node.steps +
                (node.loaded_bytes + Bytes(op)) / pace_.bytes_per_step;
    }
    return inlined <= stored;
  }

  double Rounds(double threads) const { return std::max(threads / pace_.threads, 1.0); }

  // Whether a long reduction has one result for each row of the kernel that reads it.
  bool FitsRows(const HloInstruction& op, const Read& read) {
    const Node& kernel = At(*read.kernel);
    if (!kernel.variables || read.is_conditional) return false;
    const int64_t rank = LeadingVariables(read.index, *kernel.variables);
    const bool along_terms = RunsAlongTerms(Core(op));
    const std::tuple own = {rank, Steps(Core(op)), along_terms};
    if (rank < 0 || kernel.rows.value_or(own) != own) return false;
    double rows = 1, columns = 1;
    for (int64_t i = 0; const Affine& variable : *kernel.variables)
      (i++ < rank ? rows : columns) *= static_cast<double>(variable.max() + 1);
    // The group then goes through the row, which must not take much longer than reducing did.
    return rows <= Elements(op) && columns <= (along_terms ? kFewestTerms * Steps(Core(op)) : 1);
  }

  // Passes a read of `op` on to its operands.
  void Follow(const HloInstruction& op, const Read& read) {
    Node& kernel = At(*read.kernel);
    kernel.kernel_ops += IsExpensive(op.opcode()) ? kOpsOfExpensive : 1;
    Read term = read;
    term.times_in_each *= Steps(op);
    if (IsLongReduction(op) && !TilingOf(op).tiled) {
      kernel.rows = {LeadingVariables(read.index, *kernel.variables), Steps(op),
                     RunsAlongTerms(op)};
      term.threads = Elements(op) * Steps(op) / kFewestTerms;
      term.times_in_each = kFewestTerms;
    }
    std::set<const HloInstruction*> reached;
    const auto add = [&](const HloInstruction& source, Read next, const Index& index) {
      next.index = index;
      AddRead(source, next);
      reached.insert(&source);
    };
    const auto start = [&](const HloInstruction& source, const Index& at, int64_t max) {
      add(source, read, at);
      return context_.Variable(0, max);
    };
    const auto cases = CasesAt(op, read.index, context_.Variables(InnerDims(op)), start);
    for (const ReadCase& option : cases) {
      for (const auto& [operand, index] : option.reads) {
        Read next = term;
        next.is_conditional |= cases.size() > 1 || !option.conditions.empty();
        if (TilingOf(op).tiled) {
          const MatrixSizes sizes = MatrixSizesOf(op);
          const auto across = static_cast<double>(operand == 0 ? sizes.columns : sizes.rows);
          next.times_in_each *= std::ceil(across / kTileSide) / across;
        } else if (op.is(Opcode::kConcatenate) || op.is(Opcode::kPad)) {
          next.threads *= std::min(1.0, Elements(*op.operand(operand)) / Elements(op));
        }
        add(*op.operand(operand), next, index);
      }
    }
    // Initial values, and operands that this read never reaches.
    for (const HloInstruction* operand : op.operands()) {
      if (!reached.contains(operand))
        AddRead(*operand, {read.kernel, context_.Variables(IndexDims(*operand)), 1, 1, true});
    }
  }

  void AddRead(const HloInstruction& op, const Read& read) {
    const Dims key = Join(Dims{read.kernel->id(), read.is_conditional}, KeyOf(read.index));
    At(op).reads.emplace(key, read);
  }

  const Pace& pace_;
  AffineContext context_;
  std::vector<Node> nodes_;
};

// The body of a loop that computes only small arrays will be a region.
const Pace& PaceOf(const HloComputation& computation) {
  const auto is_small = [](const HloInstruction* op) {
    return !HasIndexMap(*op) || Elements(*op) <= kBlockThreads;
  };
  const bool is_entry = &computation == computation.module().entry();
  return !is_entry && std::ranges::all_of(computation.PostOrder(), is_small) ? kBlockPace
                                                                             : kGridPace;
}

// The members of a group read what one of them would write.
void DeclareOverwrites(HloInstruction& /*root*/, HloInstruction& fusion) {
  auto& attrs = fusion.mutable_attrs<FusionAttrs>();
  const bool has_groups =
      attrs.kind == Kind::kLoop && !RowsOf(*fusion.callee()->root()).reductions.empty();
  if ((attrs.kind == Kind::kLoop && !has_groups) || attrs.kind == Kind::kContraction)
    attrs.may_overwrite = ElementwiseOverwrites(fusion);
}

}  // namespace

absl::StatusOr<bool> Fuse(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : ControlFlowComputations(module)) {
    computation->RemoveDeadInstructions();
    const auto place = [&](const Hazards&, const InstructionSet& late_parts) {
      return GpuPlacer(*computation, PaceOf(*computation), late_parts).Run();
    };
    changed |=
        OutlineKernels(*computation, PlaceAroundUpdates(*computation, place), DeclareOverwrites);
  }
  return changed;
}

}  // namespace kiln::gpu
