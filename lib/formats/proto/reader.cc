// From a module's message to a draft: module, then computations, then instructions.
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "formats/names.h"
#include "formats/proto/messages.h"
#include "formats/refusals.h"
#include "ir/status.h"

namespace kiln {
namespace {

// From the ids in a proto to places in a list.
class IdTable {
 public:
  // Only the bits of `mask` tell ids apart.
  IdTable(std::string_view kind, int64_t mask) : kind_(kind), mask_(mask) {}

  absl::Status Add(int64_t id) {
    if (places_.emplace(id & mask_, std::ssize(places_)).second) return absl::OkStatus();
    return InvalidArgument("two ", kind_, "s have id ", id);
  }

  absl::StatusOr<int64_t> Find(std::string_view role, int64_t id) const {
    const auto found = places_.find(id & mask_);
    if (found != places_.end()) return found->second;
    return InvalidArgument(role, " is missing: no ", kind_, " has id ", id);
  }

  absl::StatusOr<Dims> Find(std::string_view role,
                            const google::protobuf::RepeatedField<int64_t>& ids) const {
    Dims places;
    for (int64_t id : ids) {
      KILN_ASSIGN_OR_RETURN(places.emplace_back(), Find(role, id));
    }
    return places;
  }

 private:
  std::string_view kind_;
  int64_t mask_;
  absl::flat_hash_map<int64_t, int64_t> places_;
};

absl::Status CheckDevices(std::string_view evidence, const proto::Mesh& mesh) {
  for (const auto& axis : mesh.axes()) KILN_RETURN_IF_ERROR(CheckOneDevice(evidence, axis.size()));
  return absl::OkStatus();
}

absl::Status CheckDevices(const proto::Sharding& sharding) {
  KILN_RETURN_IF_ERROR(CheckDevices("sharding", sharding.named_sharding().mesh()));
  for (int64_t count : sharding.tile_assignment_dimensions()) {
    KILN_RETURN_IF_ERROR(CheckOneDevice("sharding", count));
  }
  for (const proto::Sharding& element : sharding.tuple_shardings()) {
    KILN_RETURN_IF_ERROR(CheckDevices(element));
  }
  return absl::OkStatus();
}

absl::Status CheckDevices(const proto::Instruction& message) {
  const proto::IotaDeviceList& iota = message.iota_collective_device_list();
  KILN_RETURN_IF_ERROR(CheckOneDevice(
      "replica_groups", std::max(iota.num_replica_groups(), iota.num_devices_per_group())));
  KILN_RETURN_IF_ERROR(
      CheckDevices("replica_groups", message.mesh_axes_replica_group_list().mesh()));
  return CheckDevices(message.sharding());
}

absl::Status CheckDevices(const proto::Module& message) {
  const proto::DeviceAssignment& devices = message.device_assignment();
  return CheckOneDevice("device_assignment",
                        std::max(devices.replica_count(), devices.computation_count()));
}

absl::StatusOr<Demands> ReadDemands(const proto::Instruction& message) {
  Demands demands = {.order = message.comparison_order()};
  for (const int precision : message.precision_config().operand_precision()) {
    if (!proto::PrecisionConfig::Precision_IsValid(precision))
      return CheckPrecision(Concat(precision));
  }
  if (const int algorithm = message.precision_config().algorithm(); algorithm != 0) {
    const std::string& name = proto::PrecisionConfig::Algorithm_Name(algorithm);
    demands.algorithm =
        name.empty() ? Concat(algorithm) : absl::AsciiStrToLower(name.substr(name.find('_') + 1));
  }
  const proto::ResultAccuracy& accuracy = message.result_accuracy();
  if (!proto::ResultAccuracy::Mode_IsValid(accuracy.mode()))
    return Unimplemented("result_accuracy has the unknown mode ", int{accuracy.mode()});
  demands.highest_accuracy = accuracy.mode() == proto::ResultAccuracy::HIGHEST;
  if (const auto& bounds = accuracy.tolerance(); accuracy.has_tolerance())
    demands.tolerance = Tolerance{bounds.atol(), bounds.rtol(), static_cast<double>(bounds.ulps())};
  return demands;
}

StackFrames ReadStackFrames(const proto::StackFrameIndex& message) {
  StackFrames frames;
  frames.files.assign(message.file_names().begin(), message.file_names().end());
  for (const auto& location : message.file_locations()) {
    frames.locations.push_back({location.file_name_id(), location.line()});
  }
  for (const auto& frame : message.stack_frames()) {
    frames.frame_location_ids.push_back(frame.file_location_id());
  }
  return frames;
}

InputOutputAliasConfig ReadAliasConfig(const proto::Module& message) {
  InputOutputAliasConfig config;
  for (const auto& alias : message.input_output_alias().entries()) {
    config.aliases.push_back({ToDims(alias.output_shape_index()), alias.parameter_number(),
                              ToDims(alias.parameter_shape_index()),
                              alias.kind() == proto::InputOutputAlias::MUST_ALIAS});
  }
  for (const auto& donor : message.buffer_donor().entries()) {
    config.donors.push_back({donor.parameter_number(), ToDims(donor.parameter_shape_index())});
  }
  return config;
}

class Reader {
 public:
  Reader(proto::Module& module, const LoadOptions& options)
      : module_(module), options_(options), frames_(ReadStackFrames(module.stack_frame_index())) {}

  absl::StatusOr<DraftModule> Run() {
    KILN_RETURN_IF_ERROR(CheckUnknownFields(module_, options_));
    KILN_RETURN_IF_ERROR(CheckDevices(module_));
    if (module_.dynamic_parameter_binding().entries_size() > 0) return RefuseParameterBinding();
    DraftModule draft{.name = SafeName(module_.name()), .alias_config = ReadAliasConfig(module_)};
    for (const auto& attribute : module_.frontend_attributes().map()) {
      KILN_RETURN_IF_ERROR(ReadFrontendAttribute(attribute.key(), attribute.value(), draft));
    }
    for (const proto::Computation& computation : module_.computations()) {
      KILN_RETURN_IF_ERROR(computations_.Add(computation.id()));
    }
    KILN_ASSIGN_OR_RETURN(draft.entry,
                          computations_.Find("the entry", module_.entry_computation_id()));
    // Schedules can outlive their computations.
    absl::flat_hash_map<int64_t, const proto::Schedule::Sequence*> schedules;
    for (const auto& entry : module_.schedule().sequences())
      schedules[entry.key()] = &entry.value();
    for (proto::Computation& computation : *module_.mutable_computations()) {
      KILN_RETURN_IF_ERROR(ReadComputation(computation, schedules[computation.id()],
                                           draft.computations.emplace_back()));
    }
    return draft;
  }

 private:
  absl::Status ReadComputation(proto::Computation& message,
                               const proto::Schedule::Sequence* schedule, DraftComputation& draft) {
    draft.name = SafeName(message.name());
    KILN_RETURN_IF_ERROR(InContext(draft.name, CheckUnknownFields(message, options_)));
    // Some producers put the computation's id in the high half of an id, and not every time.
    IdTable ids("instruction", 0xFFFF'FFFF);
    for (const proto::Instruction& instruction : message.instructions()) {
      KILN_RETURN_IF_ERROR(InContext(draft.name, ids.Add(instruction.id())));
    }
    draft.instructions.reserve(message.instructions_size());
    for (proto::Instruction& instruction : *message.mutable_instructions()) {
      DraftInstruction& added = draft.instructions.emplace_back();
      if (const absl::Status status = ReadInstruction(instruction, ids, added); !status.ok()) {
        return AtInstruction(added.name, draft.name, status);
      }
    }
    KILN_ASSIGN_OR_RETURN(draft.root, ids.Find("the root of " + draft.name, message.root_id()));
    if (schedule != nullptr) {
      KILN_ASSIGN_OR_RETURN(draft.schedule, ids.Find("a step in the schedule of " + draft.name,
                                                     schedule->instruction_ids()));
    }
    return absl::OkStatus();
  }

  absl::Status ReadInstruction(proto::Instruction& message, const IdTable& ids,
                               DraftInstruction& draft) {
    draft.name = SafeName(message.name());
    const std::optional<Opcode> opcode = OpcodeNamed(message.opcode());
    if (!opcode) return RefuseOpcode(message.opcode());
    KILN_ASSIGN_OR_RETURN(draft.shape, ReadShape(message.shape()));
    KILN_RETURN_IF_ERROR(CheckUnreadFields(message, *opcode, options_));
    KILN_RETURN_IF_ERROR(CheckUnknownFields(message, options_));
    KILN_RETURN_IF_ERROR(CheckDevices(message));
    if (message.has_collective_device_list()) {
      *message.mutable_replica_groups() = message.collective_device_list().replica_groups();
    }

    draft.opcode = *opcode;
    KILN_ASSIGN_OR_RETURN(draft.demands, ReadDemands(message));
    KILN_ASSIGN_OR_RETURN(draft.attrs, ReadAttrs(*opcode, message));
    KILN_ASSIGN_OR_RETURN(draft.operands, ids.Find("an operand", message.operand_ids()));
    KILN_ASSIGN_OR_RETURN(draft.control_predecessors,
                          ids.Find("a control predecessor", message.control_predecessor_ids()));
    KILN_ASSIGN_OR_RETURN(draft.callees,
                          computations_.Find("a callee", message.called_computation_ids()));
    const proto::Metadata& metadata = message.metadata();
    draft.source =
        frames_.Complete({metadata.op_name(), metadata.source_file(), metadata.source_line()},
                         metadata.stack_frame_id());

    if (opcode == Opcode::kConstant) {
      if (!message.has_literal()) return InvalidArgument("the constant's value was left out");
      KILN_ASSIGN_OR_RETURN(draft.literals,
                            TakeLiterals(*message.mutable_literal(), draft.shape->shape));
    }
    return opcode == Opcode::kCustomCall ? ReadCustomCall(message, draft) : absl::OkStatus();
  }

  absl::Status ReadCustomCall(const proto::Instruction& message, DraftInstruction& draft) const {
    std::string& config = std::get<CustomCallAttrs>(draft.attrs).backend_config;
    const proto::Payload& payload = message.backend_config_payload();
    if (payload.has_value()) config = payload.value();
    if (payload.has_id()) {
      if (payload.id() < 0 || payload.id() >= module_.payloads_size()) {
        return InvalidArgument("the module has no payload ", payload.id());
      }
      config = module_.payloads(payload.id());
    }
    if (message.constrain_layout()) {
      draft.operand_constraints = std::vector<LaidOutShape>();
      for (const proto::Shape& shape : message.operand_shapes_with_layout()) {
        KILN_ASSIGN_OR_RETURN(draft.operand_constraints->emplace_back(), ReadShape(shape));
      }
    }
    for (const proto::OutputOperandAlias& alias : message.output_operand_aliasing()) {
      draft.aliases.push_back({ToDims(alias.output_shape_index()), alias.operand_index(),
                               ToDims(alias.operand_shape_index())});
    }
    return absl::OkStatus();
  }

  proto::Module& module_;
  const LoadOptions& options_;
  const StackFrames frames_;
  IdTable computations_{"computation", -1};
};

}  // namespace

absl::StatusOr<DraftModule> TakeDraft(proto::Module& message, const LoadOptions& options) {
  return Reader(message, options).Run();
}

}  // namespace kiln
