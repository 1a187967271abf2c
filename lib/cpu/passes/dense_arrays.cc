#include <algorithm>
#include <map>
#include <utility>

#include "cpu/cost.h"
#include "cpu/passes/fuse.h"
#include "cpu/thresholds.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "ir/sizes/interface.h"
#include "ir/sizes/scalars.h"
#include "passes/fusion/demand.h"
#include "passes/fusion/hazards.h"
#include "passes/fusion/outline.h"

namespace kiln::cpu {
namespace {

using Kind = FusionAttrs::Kind;
using Uses = std::vector<HloInstruction::Use>;

// A kernel tests each load against the room, which a copy beats if it loads much again and again.
bool ReadsFewTimes(const HloInstruction& fusion, int64_t operand) {
  const auto* attrs = fusion.attrs_if<FusionAttrs>();
  if (attrs == nullptr) return false;
  const HloInstruction &root = *fusion.callee()->root(),
                       *array = fusion.callee()->parameter(operand);
  if (attrs->kind == Kind::kRow) {
    return std::ranges::all_of(array->uses(), [](const HloInstruction::Use& use) {
      return ReadsFewTimes(*use.user, use.operand);
    });
  }
  if (attrs->kind == Kind::kContraction)
    return !attrs->extents.empty() && RowsIn(TiledContractionIn(fusion)) == array;
  if (attrs->kind == Kind::kUpdate) return operand >= DirectOperands(root);
  if (attrs->kind != Kind::kLoop) return false;
  AffineContext context;
  double loads = 0;
  for (const Trace::Load& load : LoadsAt(root, context.Variables(IndexDims(root)), context))
    loads += load.source == array ? load.count : 0;
  return loads * Product(IndexDims(root)) <= kMostTestedLoads * array->shape().element_count();
}

void AddUses(const HloInstruction& array, Uses& uses) {
  for (const HloInstruction::Use& use : array.uses()) {
    use.user->is(Opcode::kBitcast) && use.user->type() == array.type() ? AddUses(*use.user, uses)
                                                                       : uses.push_back(use);
  }
}

class Remover {
 public:
  explicit Remover(HloComputation& entry) : builder_(entry), scalars_(builder_) {
    scalars_.BindParameters(entry);
  }

  bool RemoveSpread(Op spread, const SymbolicShapes::Array& array) {
    Uses uses;
    AddUses(*spread, uses);
    const auto is_light = [](const auto& use) { return ReadsFewTimes(*use.user, use.operand); };
    if (!IsPrefix(*spread, array) || spread->IsRoot() || !std::ranges::all_of(uses, is_light))
      return false;
    for (const auto& [kernel, operand] : uses) {
      const int64_t room = AddRoom(*kernel, array);
      kernel->mutable_attrs<FusionAttrs>().operand_rooms.emplace_back(operand, room);
    }
    spread->ReplaceAllUsesWith(spread->operand(0));
    return true;
  }

  bool RemoveCompact(Op compact, const SymbolicShapes::Array& array) {
    Op kernel = compact->operand(0);
    while (kernel->is(Opcode::kBitcast) && kernel->uses().size() == 1 &&
           kernel->operand(0)->type() == kernel->type())
      kernel = kernel->operand(0);
    if (!IsPrefix(*compact, array) || kernel->uses().size() != 1) return false;
    int64_t result = 0;
    if (kernel->is(Opcode::kGetTupleElement)) {
      result = kernel->attrs<IndexAttrs>().index;
      const Op element = std::exchange(kernel, kernel->operand(0));
      const auto is_other = [&](Op user) {
        return user == element ||
               (user->is(Opcode::kGetTupleElement) && user->attrs() != element->attrs());
      };
      if (!std::ranges::all_of(kernel->Users(), is_other)) return false;
    }
    if (!kernel->is(Opcode::kFusion) || !WritesOnly(*kernel, result)) return false;
    const int64_t room = AddRoom(*kernel, array);
    auto& attrs = kernel->mutable_attrs<FusionAttrs>();
    attrs.result_rooms.emplace_back(result, room);
    std::erase_if(attrs.may_overwrite,
                  [&](const BufferPair& pair) { return pair.result == result; });
    compact->ReplaceAllUsesWith(compact->operand(0));
    return true;
  }

 private:
  static bool IsPrefix(const HloInstruction& copy, const SymbolicShapes::Array& array) {
    const auto is_fixed = [](const Size& size) { return size.constant().has_value(); };
    const auto first = std::ranges::find_if(array.dims, [](const Size& size) { return size != 1; });
    return copy.shape().byte_size() > kUnsharedBytes && !IsComplex(copy.type()) &&
           first != array.dims.end() && std::all_of(first + 1, array.dims.end(), is_fixed);
  }

  static bool WritesOnly(const HloInstruction& fusion, int64_t result) {
    const Kind kind = fusion.attrs<FusionAttrs>().kind;
    if (kind != Kind::kRow) return kind == Kind::kLoop || kind == Kind::kContraction;
    const HloInstruction& root = *fusion.callee()->root();
    return !root.is(Opcode::kTuple) || root.operand(result)->uses().size() == 1;
  }

  // Gives the kernel the array's number of elements, and returns which operand that is.
  int64_t AddRoom(HloInstruction& kernel, const SymbolicShapes::Array& array) {
    Size count = 1;
    for (const Size& size : array.dims) count = count * size;
    Op& room = rooms_[count];
    if (room == nullptr) {
      room = Outline({scalars_.Emit(count).op},
                     [](const HloInstruction& op) { return !op.is(Opcode::kParameter); },
                     {.kind = Kind::kLoop});
    }
    const std::vector<Extent> extents = TakeExtents(kernel);
    kernel.callee()->AddParameter(room->shape());
    kernel.SetOperands(Join(kernel.operands(), Ops{room}));
    const int64_t operand = kernel.operand_count() - 1;
    SetExtents(kernel, extents);
    return operand;
  }

  Builder builder_;
  SizeScalars scalars_;
  std::map<Size, Op> rooms_;
};

}  // namespace

absl::StatusOr<bool> UseDenseArrays(HloModule& module, const PassOptions&) {
  const SymbolicShapes& symbolic = module.symbolic_shapes();
  if (symbolic.symbols.empty()) return false;
  HloComputation& entry = *module.entry();
  Remover remover(entry);
  bool changed = false;
  const std::vector<Op> arguments = MakersOf(entry.parameters()),
                        results = MakersOf({entry.root()});
  for (const auto& [number, array] : symbolic.arguments) {
    for (Op user : array.is_padded ? Ops() : arguments[number]->Users())
      changed |= IsCallOf(*user, kSpreadTarget) && remover.RemoveSpread(user, array);
  }
  for (const auto& [number, array] : symbolic.results) {
    changed |= !array.is_padded && IsCallOf(*results[number], kCompactTarget) &&
               remover.RemoveCompact(results[number], array);
  }
  entry.RemoveDeadInstructions();
  return changed;
}

}  // namespace kiln::cpu
