// Shapes, literals, attributes and modules as Protobuf messages.
#ifndef KILN_FORMATS_PROTO_MESSAGES_H_
#define KILN_FORMATS_PROTO_MESSAGES_H_

#include <climits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/draft.h"
#include "kiln/load.h"
#include "kiln_hlo.pb.h"

namespace kiln {

inline Dims ToDims(const google::protobuf::RepeatedField<int64_t>& field) {
  return {field.begin(), field.end()};
}
inline void Assign(const Dims& dims, google::protobuf::RepeatedField<int64_t>* field) {
  field->Assign(dims.begin(), dims.end());
}

// Both keep to Protobuf's limit of 2 GB, past which it would log.
inline bool Parse(std::string_view bytes, google::protobuf::Message& message) {
  return bytes.size() < INT_MAX && message.ParseFromArray(bytes.data(), bytes.size());
}
inline absl::StatusOr<std::string> Serialized(const google::protobuf::Message& message) {
  if (message.ByteSizeLong() < INT_MAX) return message.SerializeAsString();
  return absl::InvalidArgumentError("it is over a proto's limit of 2 GB");
}

absl::StatusOr<LaidOutShape> ReadShape(const proto::Shape& message);
// `layouts` has one for each array leaf.
void WriteShape(const Shape& shape, const std::vector<Dims>& layouts, proto::Shape& message);

// A literal for each array leaf of `shape`. They take over the message's elements.
absl::StatusOr<std::vector<Literal>> TakeLiterals(proto::Literal& message, const Shape& shape);
void WriteLiteral(const Literal& literal, proto::Literal& message);

// These cover what FieldsOf lists.
absl::StatusOr<Attrs> ReadAttrs(Opcode opcode, const proto::Instruction& message);
void WriteAttrs(Opcode opcode, Attrs attrs, proto::Instruction& message);

// Whether the schema lets the message have any further field.
bool IsOpen(const google::protobuf::Descriptor& type);
// Refuses a field that the schema neither declares nor reserves, in the message and those within
// it, short of computations and instructions.
absl::Status CheckUnknownFields(const google::protobuf::Message& message,
                                const LoadOptions& options);
// Refuses a field that is set, though it is neither read for this opcode nor harmless.
absl::Status CheckUnreadFields(const proto::Instruction& message, Opcode opcode,
                               const LoadOptions& options);

// Resolves ids and takes over the constants.
absl::StatusOr<DraftModule> TakeDraft(proto::Module& message, const LoadOptions& options);

}  // namespace kiln

#endif  // KILN_FORMATS_PROTO_MESSAGES_H_
