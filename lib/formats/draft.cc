#include "formats/draft.h"

#include <algorithm>
#include <utility>

#include "formats/harmless.h"
#include "formats/names.h"
#include "formats/refusals.h"
#include "formats/special_functions.h"
#include "formats/symbolic.h"
#include "formats/symbolic_shapes.h"
#include "formats/symbols.h"
#include "ir/dims.h"
#include "ir/shape_inference.h"
#include "ir/status.h"
#include "kiln/computation.h"
#include "kiln/module.h"

namespace kiln {
namespace {

// Lists the nodes with each one after its inputs, and otherwise in order. If it cannot, `cycle` is
// a node that depends on itself.
struct Ordering {
  Dims order;
  std::optional<int64_t> cycle;
};

Ordering InputsFirst(const std::vector<Dims>& inputs) {
  enum class State : uint8_t { kNew, kOpen, kListed };
  std::vector<State> states(inputs.size(), State::kNew);
  std::vector<std::pair<int64_t, size_t>> stack;  // With the next input to look at.
  Ordering result;
  auto visit = [&](int64_t node) {
    if (states[node] == State::kOpen) result.cycle = node;
    if (states[node] != State::kNew) return;
    states[node] = State::kOpen;
    stack.emplace_back(node, 0);
  };
  for (int64_t start = 0; start < std::ssize(inputs); ++start) {
    for (visit(start); !stack.empty();) {
      auto& [node, next] = stack.back();
      if (next < inputs[node].size()) {
        visit(inputs[node][next++]);
        continue;
      }
      states[node] = State::kListed;
      result.order.push_back(node);
      stack.pop_back();
    }
  }
  return result;
}

absl::Status CheckCollective(const CollectiveAttrs& attrs) {
  for (const Dims& group : attrs.replica_groups) {
    if (std::ranges::count(group, 0) != group.size()) return RefuseSeveralDevices("replica_groups");
  }
  for (const auto& [source, target] : attrs.source_target_pairs) {
    if (source != 0 || target != 0) return RefuseSeveralDevices("source_target_pairs");
  }
  return absl::OkStatus();
}

std::vector<Dims> UnlessAllRowMajor(std::vector<Dims> layouts) {
  auto is_row_major = [](const Dims& layout) { return layout == RowMajor(std::ssize(layout)); };
  if (std::all_of(layouts.begin(), layouts.end(), is_row_major)) layouts.clear();
  return layouts;
}

absl::Status AddLayouts(const DraftInstruction& draft, const std::vector<HloInstruction*>& operands,
                        CustomCallAttrs& attrs) {
  if (!draft.operand_constraints) return absl::OkStatus();
  if (draft.operand_constraints->size() != operands.size()) {
    return InvalidArgument("there are ", operands.size(), " operands but ",
                           draft.operand_constraints->size(), " layout constraints");
  }
  std::vector<Dims> layouts;
  for (size_t i = 0; i < operands.size(); ++i) {
    const LaidOutShape& constraint = (*draft.operand_constraints)[i];
    if (!SameBounds(constraint.shape, operands[i]->shape())) {
      return InvalidArgument("operand ", i, " is ", operands[i]->shape().ToString(),
                             ", but its layout constraint is for ", constraint.shape.ToString());
    }
    const bool is_array = constraint.shape.is_array();
    if (constraint.is_tiled || (!is_array && !UnlessAllRowMajor(constraint.layouts).empty())) {
      return Unimplemented("operand ", i, " must be tiled, or is a tuple that is not row-major");
    }
    layouts.push_back(is_array ? constraint.layouts[0] : Dims{});
  }
  if (draft.shape->is_tiled) return Unimplemented("the result has a tiled layout");
  attrs.operand_layouts = UnlessAllRowMajor(std::move(layouts));
  attrs.result_layouts = UnlessAllRowMajor(draft.shape->layouts);
  return absl::OkStatus();
}

absl::Status AddAliases(const DraftInstruction& draft, CustomCallAttrs& attrs) {
  const std::vector<ShapeIndex> leaves = draft.shape->shape.LeafIndices();
  for (const DraftAlias& alias : draft.aliases) {
    if (!alias.operand_index.empty()) return Unimplemented("a result aliases part of a tuple");
    const auto leaf = std::lower_bound(leaves.begin(), leaves.end(), alias.result_index);
    if (leaf == leaves.end() || *leaf != alias.result_index) {
      return InvalidArgument("an alias of operand ", alias.operand,
                             " names no array of the result");
    }
    attrs.in_place.push_back({leaf - leaves.begin(), alias.operand});
  }
  return absl::OkStatus();
}

absl::Status Blame(const DraftComputation& computation, const DraftInstruction& instruction,
                   const absl::Status& status) {
  return AtPosition(instruction.position,
                    AtInstruction(instruction.name, computation.name, status));
}

class ComputationAssembler {
 public:
  // `computations` has all that `draft` calls.
  ComputationAssembler(const DraftComputation& draft,
                       const std::vector<HloComputation*>& computations, HloComputation& target)
      : draft_(draft),
        computations_(computations),
        target_(target),
        values_(draft.instructions.size()),
        expansions_(draft.instructions.size()) {}

  absl::Status Run() {
    KILN_RETURN_IF_ERROR(CheckParameterNumbers());
    std::vector<Dims> inputs;
    for (const DraftInstruction& instruction : draft_.instructions) {
      inputs.push_back(Join(instruction.operands, instruction.control_predecessors));
    }
    const Ordering ordering = InputsFirst(inputs);
    if (ordering.cycle) {
      return Blame(draft_, draft_.instructions[*ordering.cycle],
                   InvalidArgument("it depends on itself"));
    }
    for (int64_t i : ordering.order) KILN_RETURN_IF_ERROR(Expand(i));
    target_.set_root(values_[draft_.root]);

    std::vector<HloInstruction*> schedule;
    for (int64_t i : draft_.schedule) {
      schedule.insert(schedule.end(), expansions_[i].begin(), expansions_[i].end());
      if (std::ssize(schedule) > target_.instruction_count()) {
        return InvalidArgument("the schedule of ", draft_.name, " repeats an instruction");
      }
    }
    target_.set_schedule(std::move(schedule));
    return absl::OkStatus();
  }

  // For an instruction that is in no computation of the draft.
  static absl::StatusOr<Op> AddAlone(const std::vector<HloComputation*>& computations,
                                     const DraftInstruction& draft, const Ops& operands,
                                     HloComputation& target) {
    return ComputationAssembler({}, computations, target).AddValue(draft, operands);
  }

 private:
  absl::Status CheckParameterNumbers() const {
    std::vector<const DraftInstruction*> parameters;
    for (const DraftInstruction& instruction : draft_.instructions) {
      if (instruction.opcode == Opcode::kParameter) parameters.push_back(&instruction);
    }
    std::vector<bool> taken(parameters.size());
    for (const DraftInstruction* parameter : parameters) {
      const int64_t number = std::get<IndexAttrs>(parameter->attrs).index;
      if (number < 0 || number >= std::ssize(taken)) {
        return Blame(
            draft_, *parameter,
            InvalidArgument("parameter number ", number, " is not in 0 to ", taken.size() - 1));
      }
      if (taken[number]) {
        return Blame(draft_, *parameter,
                     InvalidArgument("parameter number ", number, " is used twice"));
      }
      taken[number] = true;
    }
    return absl::OkStatus();
  }

  // Adds the one or more instructions that draft instruction `i` stands for.
  absl::Status Expand(int64_t i) {
    const DraftInstruction& draft = draft_.instructions[i];
    const int64_t first_id = target_.id_limit();
    const absl::StatusOr<HloInstruction*> value = AddValue(draft, Pick(values_, draft.operands));
    if (!value.ok()) return Blame(draft_, draft, value.status());
    values_[i] = *value;
    values_[i]->set_name(draft.name);
    values_[i]->set_control_predecessors(Pick(values_, draft.control_predecessors));
    for (int64_t id = first_id; id < target_.id_limit(); ++id) {
      expansions_[i].emplace_back(target_.WithId(id))->set_source(draft.source);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<HloInstruction*> AddValue(const DraftInstruction& draft, const Ops& operands) {
    if (!draft.demands.empty()) return AddDemanding(draft, operands);
    if (draft.opcode == Opcode::kConstant && operands.empty()) {
      const Literal* next = draft.literals.data();
      return AddConstant(draft.shape->shape, next);
    }
    if (draft.opcode == Opcode::kBitcast && operands.size() == 1 && draft.shape) {
      return AddBitcast(operands[0], draft_.instructions[draft.operands[0]].shape, *draft.shape);
    }
    if (const auto* call = std::get_if<CustomCallAttrs>(&draft.attrs);
        call != nullptr && draft.shape && IsSpecialFunction(call->target)) {
      Builder builder(target_);
      return Built(
          SpecialFunction(call->target, formula::ValuesOf(builder, operands), draft.shape->shape));
    }
    Attrs attrs = draft.attrs;
    if (const auto* collective = std::get_if<CollectiveAttrs>(&attrs)) {
      KILN_RETURN_IF_ERROR(CheckCollective(*collective));
    }
    if (auto* call = std::get_if<CustomCallAttrs>(&attrs); call != nullptr && draft.shape) {
      KILN_RETURN_IF_ERROR(AddLayouts(draft, operands, *call));
      KILN_RETURN_IF_ERROR(AddAliases(draft, *call));
    }
    // Older producers repeat the computation of async-start on the ops that follow it.
    const bool follows_start =
        draft.opcode == Opcode::kAsyncUpdate || draft.opcode == Opcode::kAsyncDone;
    return Add(draft.opcode, draft.shape ? &draft.shape->shape : nullptr, operands,
               std::move(attrs), Pick(computations_, follows_start ? Dims{} : draft.callees));
  }

  absl::StatusOr<HloInstruction*> AddDemanding(const DraftInstruction& draft, const Ops& operands) {
    KILN_ASSIGN_OR_RETURN(
        const Shape shape,
        InferShape(draft.opcode, operands, draft.attrs, Pick(computations_, draft.callees),
                   draft.shape ? &draft.shape->shape : nullptr));
    Builder builder(target_);
    return Built(MeetDemands(draft.demands, draft.opcode, formula::ValuesOf(builder, operands),
                             draft.attrs, shape));
  }

  static absl::StatusOr<HloInstruction*> Built(const absl::StatusOr<formula::Value>& value) {
    KILN_RETURN_IF_ERROR(value.ok() ? value->builder->status() : value.status());
    return value->op;
  }

  absl::StatusOr<HloInstruction*> AddConstant(const Shape& shape, const Literal*& next) {
    if (shape.is_token()) return Add(Opcode::kAfterAll, &shape, {});
    if (shape.is_array()) return Add(Opcode::kConstant, &shape, {}, ConstantAttrs{*next++});
    std::vector<HloInstruction*> elements;
    for (const Shape& element : shape.elements()) {
      KILN_ASSIGN_OR_RETURN(elements.emplace_back(), AddConstant(element, next));
    }
    return Add(Opcode::kTuple, &shape, std::move(elements));
  }

  // Transposes the operand into the order of its bytes, and the result out of the order of its own.
  absl::StatusOr<HloInstruction*> AddBitcast(HloInstruction* value,
                                             const std::optional<LaidOutShape>& from,
                                             const LaidOutShape& to) {
    if (!value->shape().is_array() || !to.shape.is_array()) {
      return Add(Opcode::kBitcast, &to.shape, {value});
    }
    if (to.is_tiled || (from && from->is_tiled)) return Unimplemented("a layout is tiled");
    if (from && !IsIdentity(MajorToMinor(from->layouts[0]))) {
      const DimsAttrs order{MajorToMinor(from->layouts[0])};
      KILN_ASSIGN_OR_RETURN(value, Add(Opcode::kTranspose, nullptr, {value}, order));
    }
    const Dims order = MajorToMinor(to.layouts[0]);
    if (IsIdentity(order)) return Add(Opcode::kBitcast, &to.shape, {value});
    const Shape stored(to.shape.type(), Pick(to.shape.dims(), order));
    KILN_ASSIGN_OR_RETURN(value, Add(Opcode::kBitcast, &stored, {value}));
    return Add(Opcode::kTranspose, &to.shape, {value}, DimsAttrs{InversePermutation(order)});
  }

  absl::StatusOr<HloInstruction*> Add(Opcode opcode, const Shape* declared,
                                      std::vector<HloInstruction*> operands,
                                      Attrs attrs = NoAttrs{},
                                      std::vector<HloComputation*> callees = {}) {
    KILN_ASSIGN_OR_RETURN(Shape shape, InferShape(opcode, operands, attrs, callees, declared));
    return target_.Add(opcode, std::move(shape), std::move(operands), std::move(attrs),
                       std::move(callees));
  }

  const DraftComputation& draft_;
  const std::vector<HloComputation*>& computations_;
  HloComputation& target_;
  // By place in the draft.
  std::vector<HloInstruction*> values_;
  std::vector<std::vector<HloInstruction*>> expansions_;
};

// With symbolic shapes, JAX names the arguments only in the function that the entry hands them to.
void NameArgumentsAsCalleesDo(const DraftModule& draft, HloComputation& entry) {
  const std::vector<DraftInstruction>& instructions = draft.computations[draft.entry].instructions;
  for (const DraftInstruction& call : instructions) {
    if (call.opcode != Opcode::kCall || call.callees.empty()) continue;
    for (const DraftInstruction& inner : draft.computations[call.callees[0]].instructions) {
      if (inner.opcode != Opcode::kParameter) continue;
      const size_t operand = std::get<IndexAttrs>(inner.attrs).index;
      if (operand >= call.operands.size()) continue;
      const DraftInstruction& outer = instructions[call.operands[operand]];
      if (outer.opcode == Opcode::kParameter && outer.source == nullptr)
        entry.parameter(std::get<IndexAttrs>(outer.attrs).index)->set_source(inner.source);
    }
  }
}

template <typename T>
const T* Numbered(const std::vector<T>& table, int64_t id) {
  return id >= 1 && id <= std::ssize(table) ? &table[id - 1] : nullptr;
}

}  // namespace

bool IsOpen(const Shape& shape) {
  return shape.has_dynamic_dims() &&
         (Contains(shape.dims(), kOpen) || std::ranges::any_of(shape.elements(), IsOpen));
}

absl::Status ReadFrontendAttribute(std::string_view key, std::string_view value,
                                   DraftModule& module) {
  if (!key.starts_with("kiln.")) return CheckMeshes(value);
  if (key == kSizesKey) {
    KILN_ASSIGN_OR_RETURN(module.symbolic_shapes, ParseSymbolicShapes(value));
    return absl::OkStatus();
  }
  if (key != kDenormalsKey || value != kKeepDenormals)
    return Unimplemented("unknown frontend attribute ", Excerpt(key), " = ", Excerpt(value));
  module.keeps_denormals = true;
  return absl::OkStatus();
}

std::shared_ptr<const SourceInfo> StackFrames::Complete(SourceInfo source, int64_t frame_id) const {
  constexpr size_t kMaxPathLength = 1024;  // Every instruction gets a copy.
  const int64_t* location_id = Numbered(frame_location_ids, frame_id);
  const Location* location = location_id ? Numbered(locations, *location_id) : nullptr;
  if (const std::string* file = location ? Numbered(files, location->file_id) : nullptr) {
    source.file = file->substr(0, kMaxPathLength);
    source.line = location->line;
  }
  if (source.op_name.empty() && source.file.empty()) return nullptr;
  return std::make_shared<SourceInfo>(std::move(source));
}

absl::StatusOr<std::unique_ptr<HloModule>> Assemble(const DraftModule& draft,
                                                    const LoadOptions& options) {
  std::vector<Dims> callees;
  for (const DraftComputation& computation : draft.computations) {
    Dims& all = callees.emplace_back();
    for (const DraftInstruction& instruction : computation.instructions) {
      all.insert(all.end(), instruction.callees.begin(), instruction.callees.end());
      if (const auto* call = std::get_if<CustomCallAttrs>(&instruction.attrs))
        KILN_RETURN_IF_ERROR(Blame(computation, instruction, CheckCallKeys(*call, options)));
    }
  }
  const Ordering ordering = InputsFirst(callees);
  if (ordering.cycle) {
    return InvalidArgument("computation ", draft.computations[*ordering.cycle].name,
                           " calls itself");
  }

  auto module = std::make_unique<HloModule>(draft.name);
  std::vector<HloComputation*> computations(draft.computations.size());
  for (int64_t i : ordering.order) {
    if (std::ranges::any_of(draft.computations[i].instructions, IsSymbolic) ||
        std::ranges::count(Pick(computations, callees[i]), nullptr) > 0)
      continue;
    computations[i] = module->AddComputation(draft.computations[i].name);
    KILN_RETURN_IF_ERROR(
        ComputationAssembler(draft.computations[i], computations, *computations[i]).Run());
  }
  module->set_entry(computations[draft.entry]);
  module->alias_config() = draft.alias_config;
  KILN_RETURN_IF_ERROR(CheckSameBounds(draft.symbolic_shapes.symbols, options));
  module->symbolic_shapes() = draft.symbolic_shapes;
  module->set_keeps_denormals(draft.keeps_denormals);
  if (module->entry() == nullptr) {
    KILN_RETURN_IF_ERROR(AssembleSymbolic(
        draft, options, computations,
        std::bind_front(ComputationAssembler::AddAlone, std::cref(computations)), *module));
    NameArgumentsAsCalleesDo(draft, *module->entry());
  }
  module->RemoveDeadComputations();
  KILN_RETURN_IF_ERROR(Verify(*module));
  return module;
}

}  // namespace kiln
