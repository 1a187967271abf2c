// Finding the module in whichever message a file holds.
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <limits>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "formats/harmless.h"
#include "formats/hlo_proto.h"
#include "formats/proto/messages.h"
#include "formats/wire.h"
#include "ir/limits.h"
#include "ir/status.h"

namespace kiln {
namespace {

using google::protobuf::io::CodedInputStream;

// The deepest shape, and the messages around it.
constexpr int kMaxMessageDepth = kMaxTupleDepth + 16;

absl::Status CheckSize(std::string_view bytes) {
  if (bytes.size() < std::numeric_limits<int>::max()) return absl::OkStatus();
  return InvalidArgument("a proto is limited to 2 GB; pass large weights as arguments");
}

CodedInputStream StreamOf(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

// Reads a length and that many bytes. Empty if they are not there.
std::string_view ReadDelimited(CodedInputStream& in, std::string_view bytes) {
  int length = 0;
  if (!in.ReadVarintSizeAsInt(&length)) return {};
  const int start = in.CurrentPosition();
  return in.Skip(length) ? bytes.substr(start, length) : std::string_view();
}

// The first value of a field that holds strings or messages, without parsing it.
std::string_view FirstValue(std::string_view message, int number) {
  return FindField(WireFields(message, /*even_if_broken=*/true), number).bytes.value_or("");
}

bool IsModule(std::string_view message) {
  const std::string_view computation = FirstValue(message, proto::Module::kComputationsFieldNumber);
  const std::string_view instruction =
      FirstValue(computation, proto::Computation::kInstructionsFieldNumber);
  return !FirstValue(instruction, proto::Instruction::kOpcodeFieldNumber).empty();
}

absl::Status RefuseGroup() {
  return Unimplemented("this is a group of several modules; save each in a file of its own");
}

// Almost anything parses as a message of any type, so this looks for what a module must have. The
// innermost guess comes first, because a buffer assignment beside a module can look like one.
absl::StatusOr<std::string_view> FindModule(std::string_view bytes) {
  CodedInputStream prefixed = StreamOf(bytes);
  const std::string_view candidates[] = {
      FirstValue(FirstValue(bytes, 1), 1),            // HloSnapshot
      FirstValue(bytes, 1),                           // HloProto
      FirstValue(ReadDelimited(prefixed, bytes), 1),  // HloUnoptimizedSnapshot, after its size
  };
  for (std::string_view candidate : candidates) {
    if (IsModule(candidate)) return candidate;
  }
  if (!IsModule(FirstValue(bytes, 2))) return bytes;  // HloModuleGroupProto
  if (std::ranges::count(WireFields(bytes, true), 2, &WireField::number) > 1) return RefuseGroup();
  return FirstValue(bytes, 2);
}

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  explicit FirstError(const LoadOptions& options) : options_(options) {}

  void AddError(int line, int column, const std::string& message) override {
    constexpr size_t kMaxLength = 200;
    status.Update(AtPosition({line + 1, column + 1},
                             InvalidArgument(absl::CEscape(message.substr(0, kMaxLength)))));
  }

  // Protobuf tells of an unknown field only so: Message type "a.B" has no field named "c".
  void AddWarning(int line, int column, const std::string& message) override {
    const std::vector<std::string> parts = absl::StrSplit(message, '"');
    if (parts.size() != 5) return AddError(line, column, message);
    const auto* type = proto::Module::descriptor()->file()->pool()->FindMessageTypeByName(parts[1]);
    if (type != nullptr && IsOpen(*type)) return;
    status.Update(AtPosition({line + 1, column + 1}, SkipUnknown(parts[3], options_)));
  }

  absl::Status status;

 private:
  const LoadOptions& options_;
};

absl::Status ParseTextFormat(std::string_view text, google::protobuf::Message& message,
                             const LoadOptions& options) {
  FirstError error(options);
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxMessageDepth);
  google::protobuf::io::ArrayInputStream in(text.data(), text.size());
  if (!parser.Parse(&in, &message)) error.status.Update(InvalidArgument("this is no text proto"));
  return error.status;
}

absl::StatusOr<std::unique_ptr<HloModule>> TakeModule(proto::Module& message,
                                                      const LoadOptions& options) {
  if (message.computations_size() == 0) {
    return InvalidArgument("this is not an HLO module, or it is truncated: it has no computation");
  }
  KILN_ASSIGN_OR_RETURN(const DraftModule draft, TakeDraft(message, options));
  message = proto::Module();
  return Assemble(draft, options);
}

}  // namespace

absl::StatusOr<std::unique_ptr<HloModule>> ParseHloProto(std::string_view bytes,
                                                         const LoadOptions& options) {
  KILN_RETURN_IF_ERROR(CheckSize(bytes));
  KILN_ASSIGN_OR_RETURN(bytes, FindModule(bytes));
  CodedInputStream in = StreamOf(bytes);
  in.SetRecursionLimit(kMaxMessageDepth);
  proto::Module message;
  if (!message.ParseFromCodedStream(&in) || !in.ConsumedEntireMessage()) {
    return InvalidArgument(
        "this is not an HLO proto, or it is truncated, corrupt, or has tuples "
        "nested deeper than the limit of ",
        kMaxTupleDepth);
  }
  return TakeModule(message, options);
}

bool IsHloSnapshot(std::string_view bytes) {
  return CheckSize(bytes).ok() && IsModule(FirstValue(FirstValue(bytes, 1), 1));
}

absl::StatusOr<std::unique_ptr<HloModule>> ParseHloTextProto(std::string_view text,
                                                             const LoadOptions& options) {
  KILN_RETURN_IF_ERROR(CheckSize(text));
  proto::Wrapper wrapper;
  KILN_RETURN_IF_ERROR(ParseTextFormat(text, wrapper, options));
  if (wrapper.hlo_modules_size() > 1) return RefuseGroup();
  if (wrapper.hlo_modules_size() == 1) return TakeModule(*wrapper.mutable_hlo_modules(0), options);
  if (wrapper.has_hlo()) return TakeModule(*wrapper.mutable_hlo()->mutable_hlo_module(), options);
  if (!wrapper.has_hlo_module()) {
    KILN_RETURN_IF_ERROR(ParseTextFormat(text, *wrapper.mutable_hlo_module(), options));
  }
  return TakeModule(*wrapper.mutable_hlo_module(), options);
}

}  // namespace kiln
