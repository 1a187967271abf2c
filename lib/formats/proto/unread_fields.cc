// Finds the fields of a message that reading it would pass over.
#include <algorithm>

#include "formats/fields.h"
#include "formats/harmless.h"
#include "formats/proto/messages.h"
#include "ir/status.h"

namespace kiln {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::vector<const FieldDescriptor*> FieldsSet(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// Those that the reader takes itself, outside of FieldsOf.
bool ReaderTakes(int number, Opcode opcode) {
  using proto::Instruction;
  switch (number) {
    case Instruction::kCalledComputationIdsFieldNumber:
    case Instruction::kCollectiveDeviceListFieldNumber:
    case Instruction::kComparisonOrderFieldNumber:
    case Instruction::kControlPredecessorIdsFieldNumber:
    case Instruction::kIdFieldNumber:
    case Instruction::kIotaCollectiveDeviceListFieldNumber:
    case Instruction::kMeshAxesReplicaGroupListFieldNumber:
    case Instruction::kMetadataFieldNumber:
    case Instruction::kNameFieldNumber:
    case Instruction::kOpcodeFieldNumber:
    case Instruction::kOperandIdsFieldNumber:
    case Instruction::kPrecisionConfigFieldNumber:
    case Instruction::kResultAccuracyFieldNumber:
    case Instruction::kShapeFieldNumber:
    case Instruction::kShardingFieldNumber:
      return true;
    case Instruction::kLiteralFieldNumber:
      return opcode == Opcode::kConstant;
    case Instruction::kOperandShapesWithLayoutFieldNumber:
      return opcode == Opcode::kCustomCall;
    default:
      return false;
  }
}

}  // namespace

bool IsOpen(const google::protobuf::Descriptor& type) {
  return type.IsReservedNumber(FieldDescriptor::kMaxNumber);
}

absl::Status CheckUnknownFields(const Message& message, const LoadOptions& options) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (IsOpen(type)) return absl::OkStatus();
  const google::protobuf::Reflection& access = *message.GetReflection();
  const google::protobuf::UnknownFieldSet& unknown = access.GetUnknownFields(message);
  for (int i = 0; i < unknown.field_count(); ++i) {
    const int number = unknown.field(i).number();
    if (type.IsReservedNumber(number)) continue;
    KILN_RETURN_IF_ERROR(SkipUnknown(Concat(type.name(), ".", number), options));
  }
  for (const FieldDescriptor* field : FieldsSet(message)) {
    const google::protobuf::Descriptor* inner = field->message_type();
    if (inner == nullptr || inner == proto::Computation::descriptor() ||
        inner == proto::Instruction::descriptor()) {
      continue;
    }
    for (int i = 0; i < (field->is_repeated() ? access.FieldSize(message, field) : 1); ++i) {
      KILN_RETURN_IF_ERROR(CheckUnknownFields(field->is_repeated()
                                                  ? access.GetRepeatedMessage(message, field, i)
                                                  : access.GetMessage(message, field),
                                              options));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckUnreadFields(const proto::Instruction& message, Opcode opcode,
                               const LoadOptions& options) {
  Attrs attrs = DefaultAttrs(opcode);
  const std::vector<Field> read = FieldsOf(opcode, attrs);
  for (const FieldDescriptor* field : FieldsSet(message)) {
    const auto starts_there = [&](const Field& each) {
      return each.proto_path.substr(0, each.proto_path.find('.')) == field->name();
    };
    if (ReaderTakes(field->number(), opcode) || std::ranges::any_of(read, starts_there)) continue;
    const bool is_empty =
        field->message_type() != nullptr && !field->is_repeated() &&
        proto::Instruction::GetReflection()->GetMessage(message, field).ByteSizeLong() == 0;
    if (!is_empty) KILN_RETURN_IF_ERROR(SkipAttribute(Name(opcode), field->name(), options));
  }
  return absl::OkStatus();
}

}  // namespace kiln
