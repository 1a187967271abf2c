#include <limits>

#include "absl/container/flat_hash_map.h"
#include "formats/hlo_proto.h"
#include "formats/proto/messages.h"
#include "formats/writing.h"
#include "ir/status.h"

namespace kiln {
namespace {

constexpr int64_t kMaxBytes = std::numeric_limits<int>::max() - 1;

absl::Status RefuseSize() {
  return InvalidArgument("the module is over a proto's limit of 2 GB; write HLO text instead");
}

void WriteAliasConfig(const InputOutputAliasConfig& config, proto::Module& message) {
  for (const InputOutputAliasConfig::Alias& alias : config.aliases) {
    auto& entry = *message.mutable_input_output_alias()->add_entries();
    Assign(alias.result_index, entry.mutable_output_shape_index());
    entry.set_parameter_number(alias.parameter);
    Assign(alias.parameter_index, entry.mutable_parameter_shape_index());
    entry.set_kind(alias.must_alias ? proto::InputOutputAlias::MUST_ALIAS
                                    : proto::InputOutputAlias::MAY_ALIAS);
  }
  for (const InputOutputAliasConfig::Donor& donor : config.donors) {
    auto& entry = *message.mutable_buffer_donor()->add_entries();
    entry.set_parameter_number(donor.parameter);
    Assign(donor.parameter_index, entry.mutable_parameter_shape_index());
  }
}

void WriteProgramShape(const HloComputation& computation, proto::ProgramShape& message) {
  for (const HloInstruction* parameter : computation.parameters()) {
    WriteShape(parameter->shape(), ResultLayouts(*parameter), *message.add_parameters());
    message.add_parameter_names(Concat("p", message.parameter_names_size()));
  }
  const Shape& result = computation.root()->shape();
  WriteShape(result, RowMajorLayouts(result), *message.mutable_result());
}

void WriteBufferDemands(const HloInstruction& call, proto::Instruction& message) {
  message.set_constrain_layout(HasLayouts(call));
  for (int64_t i = 0; message.constrain_layout() && i < call.operand_count(); ++i) {
    WriteShape(call.operand(i)->shape(), OperandLayouts(call, i),
               *message.add_operand_shapes_with_layout());
  }
  for (const DraftAlias& alias : OperandAliases(call)) {
    proto::OutputOperandAlias& entry = *message.add_output_operand_aliasing();
    Assign(alias.result_index, entry.mutable_output_shape_index());
    entry.set_operand_index(alias.operand);
  }
}

// A computation's id is its place in the module, and an instruction's has that in its high half.
class Writer {
 public:
  absl::StatusOr<std::string> Run(const HloModule& module) {
    if (module.entry() == nullptr) return InvalidArgument("the module has no entry computation");
    const std::vector<HloComputation*> computations = Computations(module);
    const std::vector<std::string> names = UniqueNamesOf(computations);
    for (size_t i = 0; i < computations.size(); ++i) {
      computation_ids_[computations[i]] = i;
      proto::Computation& added = *message_.add_computations();
      added.set_name(names[i]);
      KILN_RETURN_IF_ERROR(WriteComputation(*computations[i], added));
    }
    for (const HloComputation* computation : computations) WriteSchedule(*computation);
    MakeInstructionNamesUnique();

    const proto::Computation& entry = *message_.computations().rbegin();
    message_.set_name(SafeName(module.name()));
    message_.set_entry_computation_name(entry.name());
    message_.set_entry_computation_id(entry.id());
    *message_.mutable_host_program_shape() = entry.program_shape();
    WriteAliasConfig(module.alias_config(), message_);
    for (const auto& [key, value] : FrontendAttributes(module)) {
      auto& attribute = *message_.mutable_frontend_attributes()->add_map();
      attribute.set_key(key);
      attribute.set_value(value);
    }
    if (message_.ByteSizeLong() > kMaxBytes) return RefuseSize();
    return message_.SerializeAsString();
  }

 private:
  int64_t IdOf(const HloInstruction* instruction) const {
    return computation_ids_.at(&instruction->parent()) << 32 | places_.at(instruction);
  }

  absl::Status WriteComputation(const HloComputation& computation, proto::Computation& message) {
    message.set_id(computation_ids_[&computation]);
    for (const HloInstruction* instruction : WritingOrder(computation)) {
      if (instruction->is(Opcode::kConstant)) constant_bytes_ += instruction->shape().byte_size();
      if (constant_bytes_ > kMaxBytes) return RefuseSize();
      places_[instruction] = message.instructions_size();
      WriteInstruction(*instruction, *message.add_instructions());
    }
    message.set_root_id(IdOf(computation.root()));
    WriteProgramShape(computation, *message.mutable_program_shape());
    return absl::OkStatus();
  }

  void WriteInstruction(const HloInstruction& instruction, proto::Instruction& message) {
    message.set_id(IdOf(&instruction));
    message.set_name(instruction.name());
    message.set_opcode(std::string(Name(instruction.opcode())));
    WriteShape(instruction.shape(), ResultLayouts(instruction), *message.mutable_shape());
    WriteAttrs(instruction.opcode(), instruction.attrs(), message);
    for (const HloInstruction* operand : instruction.operands()) {
      message.add_operand_ids(IdOf(operand));
    }
    for (const HloInstruction* before : instruction.control_predecessors()) {
      message.add_control_predecessor_ids(IdOf(before));
    }
    for (const HloComputation* callee : instruction.callees()) {
      const int64_t id = computation_ids_[callee];
      message.add_called_computation_ids(id);
      if (instruction.is(Opcode::kFusion)) {
        message_.mutable_computations(id)->set_is_fusion_computation(true);
      }
    }
    if (const auto* constant = instruction.attrs_if<ConstantAttrs>()) {
      WriteLiteral(constant->literal, *message.mutable_literal());
    }
    if (instruction.is(Opcode::kCustomCall)) WriteBufferDemands(instruction, message);
    if (const SourceInfo* source = instruction.source().get()) {
      message.mutable_metadata()->set_op_name(source->op_name);
      message.mutable_metadata()->set_source_file(source->file);
      message.mutable_metadata()->set_source_line(source->line);
    }
  }

  // XLA allows none for the body of a fusion, whose instructions are listed in order anyway.
  void WriteSchedule(const HloComputation& computation) {
    const int64_t id = computation_ids_[&computation];
    if (computation.schedule().empty() || message_.computations(id).is_fusion_computation()) return;
    proto::Schedule::Entry& entry = *message_.mutable_schedule()->add_sequences();
    entry.set_key(id);
    for (const HloInstruction* step : computation.schedule()) {
      entry.mutable_value()->add_instruction_ids(IdOf(step));
    }
  }

  // In a proto, XLA wants them unique across the module.
  void MakeInstructionNamesUnique() {
    std::vector<proto::Instruction*> all;
    for (proto::Computation& computation : *message_.mutable_computations()) {
      for (proto::Instruction& each : *computation.mutable_instructions()) all.push_back(&each);
    }
    const std::vector<std::string> names = UniqueNamesOf(all);
    for (size_t i = 0; i < all.size(); ++i) all[i]->set_name(names[i]);
  }

  proto::Module message_;
  absl::flat_hash_map<const HloComputation*, int64_t> computation_ids_;
  absl::flat_hash_map<const HloInstruction*, int64_t> places_;
  int64_t constant_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::string> ToHloProto(const HloModule& module) { return Writer().Run(module); }

}  // namespace kiln
