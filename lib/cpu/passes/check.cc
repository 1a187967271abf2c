#include "cpu/passes/check.h"

#include <algorithm>
#include <set>

#include "analysis/index_map.h"
#include "analysis/sources.h"
#include "buffers/normalize.h"
#include "codegen/code/dot_products.h"
#include "cpu/passes/fuse.h"
#include "cpu/passes/placement.h"
#include "cpu/passes/reads.h"
#include "cpu/routines/attention/form.h"
#include "cpu/routines/routines.h"
#include "cpu/tiles.h"
#include "ir/infer/rules.h"
#include "passes/expand/canonical.h"
#include "passes/fusion/hazards.h"

namespace kiln::cpu {
namespace {

using enum ElementType;
using Kind = FusionAttrs::Kind;

// Emitters recurse through a kernel's ops. Fusion stays well below this.
constexpr int64_t kLongestChainInKernel = 1024;

// Whether its elements lie in memory as they are.
bool IsViewOfBits(const HloInstruction* op) {
  while (op != &SourceOf(*op) && MovesData(op->opcode())) op = op->operand(0);
  return !HasIndexMap(*op);
}

absl::Status CheckContraction(const HloInstruction& op, const Machine& machine) {
  const Tiling tiling = TilingOf(op);
  const ElementType left = op.operand(0)->type(), right = op.operand(1)->type();
  if (tiling.scale_block > 0) {
    const Factor input = FactorOf(*op.operand(0)), weight = FactorOf(*op.operand(1));
    const ElementType codes = weight.codes->type();
    const bool on_nibbles = codes == kU4 && tiling.scale_block <= 4 * codegen::kMostNibbleSteps;
    KILN_REQUIRE(left == kF32 && right == kF32 && op.type() == kF32 && tiling.packed &&
                     input.scale != nullptr && input.zero == nullptr && input.shift == nullptr &&
                     (input.codes->type() == kS8 || input.codes->type() == kS16) &&
                     DepthGroup(op) * ByteWidth(input.codes->type()) == 4 &&
                     (codes == kS8 || codes == kU8 || (on_nibbles && DepthGroup(op) == 4)),
                 "it has a scale_block, but its operands are no integers times scales");
  } else if (tiling.depth_group > 1) {
    const auto is_byte = [](ElementType type) { return type == kS8 || type == kU8; };
    const bool on_bytes = op.type() == kS32 && is_byte(right) &&
                          (left == kS16 || (is_byte(left) && machine.multiplies_bytes));
    const bool on_bf16 = op.type() == kF32 && left == kBF16 && right == kBF16;
    KILN_REQUIRE(
        (on_bytes || (on_bf16 && machine.multiplies_bf16)) && DepthGroup(op) * ByteWidth(left) == 4,
        "the CPU has no instruction for its groups of ", left, " and ", right);
    KILN_REQUIRE(IsViewOfBits(op.operand(0)) && (!tiling.packed || IsViewOfBits(op.operand(1))),
                 "its groups do not lie in memory");
  } else {
    KILN_REQUIRE(left == op.type() && right == op.type() && BitWidth(left) >= 32,
                 "its operands and result must have one type, of 32 or 64 bits");
  }
  if (!tiling.tiled) return absl::OkStatus();
  KILN_REQUIRE(FillsTiles(op) && MatrixSizesOf(op).depth > DepthGroup(op),
               "it is too small for tiles");
  const auto* conv = op.attrs_if<ConvolutionAttrs>();
  for (const WindowDim& dim : conv != nullptr ? conv->window : Window()) {
    KILN_REQUIRE(dim.pad_low == 0 && dim.pad_high == 0 && dim.base_dilation == 1,
                 "it is tiled, but has padding or base dilation");
  }
  if (!tiling.packed) return absl::OkStatus();
  // A formula reads several arrays, of which not all need have columns.
  const HloInstruction& panels = BulkOf(*op.operand(1));
  const int64_t columns = panels.shape().rank() - (tiling.depth_group > 1 ? 2 : 1);
  KILN_REQUIRE(!HasIndexMap(panels) && columns > 0 &&
                   (&panels != &SourceOf(*op.operand(1)) ||
                    panels.dims()[columns] * ByteWidth(op.type()) == kCacheLineBytes),
               "it says packed, but its right operand is no view of panels");
  return absl::OkStatus();
}

// A fusion of any kind but kRow.
absl::Status CheckExpression(const HloInstruction& fusion) {
  const HloComputation& body = *fusion.callee();
  const HloInstruction& root = *body.root();
  std::vector<int64_t> chain(body.id_limit()), position(body.id_limit());
  std::vector<HloInstruction*> tiled;
  for (int64_t count = 0; HloInstruction* op : body.PostOrder()) {
    position[op->id()] = count++;
    const bool is_leaf =
        op->is(Opcode::kParameter) || (op->is(Opcode::kConstant) && op->dims().empty());
    const bool is_root = root.is(Opcode::kCustomCall) ? IsRoutine(root) : DirectOperands(root) > 0;
    KILN_REQUIRE(HasIndexMap(*op) || (op == &root ? is_root : is_leaf), "a kernel cannot hold %",
                 op->name(), " in that place");
    KILN_REQUIRE(op == &root || is_leaf || !op->uses().empty(), "nothing uses %", op->name());
    for (const HloInstruction* operand : op->operands())
      chain[op->id()] = std::max(chain[op->id()], chain[operand->id()] + 1);
    if (TilingOf(*op).tiled) tiled.push_back(op);
  }
  KILN_REQUIRE(chain[root.id()] <= kLongestChainInKernel, "it holds a chain of over ",
               kLongestChainInKernel, " ops");
  const auto position_of = [&](const HloInstruction& op) { return position[op.id()]; };
  for (HloInstruction* op : tiled) {
    KILN_REQUIRE(tiled.size() == 1 && FindEpilogue(*op, position_of).back() == &root,
                 "what follows %", op->name(), " cannot run on its tiles");
    KILN_REQUIRE(TilingOf(*op).packed || DepthGroup(*op) == 1, "%", op->name(),
                 " is grouped but not packed");
  }
  for (int64_t i = 0; i < DirectOperands(root); ++i) {
    KILN_REQUIRE(i < fusion.operand_count() && root.operand(i) == body.parameter(i) &&
                     root.operand(i)->uses().size() == 1,
                 "operand ", i, " of %", root.name(), " must be parameter ", i,
                 ", with no other use");
  }
  FusionAttrs attrs = fusion.attrs<FusionAttrs>();
  attrs.may_overwrite.clear();
  attrs.extents = attrs.operand_rooms = attrs.result_rooms = {};
  KILN_REQUIRE(attrs == KernelAttrs(root, !tiled.empty()),
               "its kind, rows or in_place do not fit its body");
  return absl::OkStatus();
}

absl::Status CheckRows(const HloInstruction& fusion) {
  const int64_t rows = fusion.attrs<FusionAttrs>().rows;
  KILN_REQUIRE(rows > 0 && fusion.attrs<FusionAttrs>().in_place.empty(),
               "it needs rows, and can have no in_place");
  for (const HloInstruction* op : fusion.callee()->PostOrder()) {
    if (op->is(Opcode::kParameter) && !op->IsRoot()) continue;
    if (op->is(Opcode::kTuple) && op->IsRoot()) {
      for (const HloInstruction* result : op->operands()) {
        KILN_REQUIRE(result->is(Opcode::kFusion) && std::ranges::count(op->operands(), result) == 1,
                     "its result %", result->name(), " needs a stage of its own");
      }
      continue;
    }
    KILN_REQUIRE(DividesInto(*op, rows), "%", op->name(), " is no stage that divides into ", rows,
                 " rows");
    const std::vector<bool> own = ReadsOwnRow(*op, rows);
    for (int64_t i = 0; i < op->operand_count(); ++i) {
      const HloInstruction& operand = *op->operand(i);
      KILN_REQUIRE(operand.is(Opcode::kParameter) || (own[i] && WritesOwnRow(operand, rows)), "%",
                   op->name(), " reads other rows of %", operand.name(), " than its own");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFusion(const HloInstruction& fusion) {
  for (const HloInstruction* operand : fusion.operands())
    KILN_REQUIRE(operand->shape().is_array(), "its operand %", operand->name(), " is no array");
  const FusionAttrs& attrs = fusion.attrs<FusionAttrs>();
  KILN_RETURN_IF_ERROR(attrs.kind == Kind::kRow ? CheckRows(fusion) : CheckExpression(fusion));
  for (size_t i = 0; i < attrs.extents.size(); ++i) {
    const HloInstruction& size = *fusion.callee()->parameters().rbegin()[i];
    KILN_REQUIRE(size.uses().empty() && !size.IsRoot() && attrs.kind != Kind::kRow,
                 "an extent needs a parameter of its own, and rows leave theirs to their stages");
  }
  const int64_t direct = DirectOperands(*fusion.callee()->root());
  const bool is_in_entry = &fusion.parent() == fusion.parent().module().entry();
  KILN_REQUIRE((attrs.result_rooms.empty() || (is_in_entry && direct == 0)) &&
                   std::ranges::all_of(
                       attrs.operand_rooms,
                       [&](const auto& room) { return is_in_entry && room.first >= direct; }),
               "only the entry's kernels keep to a room, and not in an array that they take whole");
  const std::vector<BufferPair> safe = SafeOverwrites(fusion);
  for (const BufferPair& pair : attrs.may_overwrite) {
    KILN_REQUIRE(std::ranges::count(safe, pair) > 0, "result ", pair.result,
                 " may not overwrite operand ", pair.operand);
  }
  return absl::OkStatus();
}

absl::Status CheckOp(const HloInstruction& op, const Machine& machine, bool is_fused) {
  KILN_REQUIRE(op.control_predecessors().empty() && op.parent().schedule().empty(),
               "control edges and schedules cannot be set before memory is planned");
  if (is_fused && op.is(Opcode::kFusion)) return CheckFusion(op);
  KILN_RETURN_IF_ERROR(formula::CheckCanonical(op));
  KILN_REQUIRE(!op.is(Opcode::kFft), "an fft cannot be added after lower-ffts");
  return IsContraction(op) ? CheckContraction(op, machine) : absl::OkStatus();
}

// Callees come first, so that what is asked of a fusion can rely on its body.
absl::Status CheckOps(const HloModule& module, const Machine& machine, bool is_fused) {
  const std::vector<HloComputation*> computations = Computations(module);
  // What a step stands for is not lowered, and its routine checks it.
  std::set<const HloComputation*> meanings;
  for (const HloComputation* computation : computations) {
    for (const HloInstruction* op : computation->PostOrder()) {
      if (IsAttentionStep(*op)) meanings.insert(op->callee());
    }
  }
  for (const HloComputation* computation : computations) {
    if (meanings.contains(computation)) continue;
    for (const HloInstruction* op : computation->PostOrder())
      KILN_RETURN_IF_ERROR(At(*op, CheckOp(*op, machine, is_fused)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckLowered(const HloModule& module, const Machine& machine) {
  return CheckOps(module, machine, /*is_fused=*/false);
}

absl::Status CheckKernels(const HloModule& module, const Machine& machine) {
  KILN_RETURN_IF_ERROR(CheckPlannable(module));
  return CheckOps(module, machine, /*is_fused=*/true);
}

}  // namespace kiln::cpu
