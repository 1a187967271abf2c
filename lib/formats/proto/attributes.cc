// Each kind of attribute value has a Read and a Write here, side by side.
#include "absl/strings/ascii.h"
#include "formats/fields.h"
#include "formats/proto/messages.h"
#include "ir/status.h"

namespace kiln {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// One field of one message.
template <typename MessageType>
struct Slot {
  MessageType* message;
  const Reflection* access;
  const FieldDescriptor* field;

  int size() const { return access->FieldSize(*message, field); }
  bool is_enum() const { return field->enum_type() != nullptr; }
  template <typename Item>
  const Item& at(int i) const {
    return static_cast<const Item&>(access->GetRepeatedMessage(*message, field, i));
  }
  template <typename Item>
  Item& Add() const {
    return *static_cast<Item*>(access->AddMessage(message, field));
  }
};
using In = Slot<const Message>;
using Out = Slot<Message>;

const Message* Enter(const In& in) { return &in.access->GetMessage(*in.message, in.field); }
Message* Enter(const Out& out) { return out.access->MutableMessage(out.message, out.field); }

template <typename MessageType>
Slot<MessageType> Find(MessageType* message, std::string_view path) {
  const size_t dot = path.find('.');
  const Slot<MessageType> slot{
      message, message->GetReflection(),
      message->GetDescriptor()->FindFieldByName(std::string(path.substr(0, dot)))};
  KILN_CHECK(slot.field != nullptr);
  return dot == std::string_view::npos ? slot : Find(Enter(slot), path.substr(dot + 1));
}

void Read(In in, bool* value) { *value = in.access->GetBool(*in.message, in.field); }
void Write(Out out, const bool* value) { out.access->SetBool(out.message, out.field, *value); }

void Read(In in, int* value) { *value = in.access->GetInt32(*in.message, in.field); }
void Write(Out out, const int* value) { out.access->SetInt32(out.message, out.field, *value); }

void Read(In in, float* value) { *value = in.access->GetFloat(*in.message, in.field); }
void Write(Out out, const float* value) { out.access->SetFloat(out.message, out.field, *value); }

void Read(In in, std::string* value) { *value = in.access->GetString(*in.message, in.field); }
void Write(Out out, const std::string* value) {
  out.access->SetString(out.message, out.field, *value);
}

void Read(In in, Dims* dims) {
  for (int i = 0; i < in.size(); ++i) {
    dims->push_back(in.access->GetRepeatedInt64(*in.message, in.field, i));
  }
}
void Write(Out out, const Dims* dims) {
  for (int64_t dim : *dims) out.access->AddInt64(out.message, out.field, dim);
}

// A number that is absent keeps its default: older producers have no group counts.
absl::Status Read(In in, int64_t* value) {
  if (in.field->is_repeated()) {
    if (in.size() != 1) return InvalidArgument("expected one number, found ", in.size());
    *value = in.access->GetRepeatedInt64(*in.message, in.field, 0);
  } else if (in.access->HasField(*in.message, in.field)) {
    *value = in.access->GetInt64(*in.message, in.field);
  }
  return absl::OkStatus();
}
void Write(Out out, const int64_t* value) {
  if (out.field->is_repeated()) return out.access->AddInt64(out.message, out.field, *value);
  out.access->SetInt64(out.message, out.field, *value);
}

absl::Status Read(In in, OneDim dim) { return Read(in, dim.value); }
void Write(Out out, OneDim dim) { Write(out, dim.value); }

absl::Status Read(In in, const Choice& choice) {
  if (!in.is_enum()) return choice.Choose(in.access->GetString(*in.message, in.field));
  const int number = in.access->GetEnumValue(*in.message, in.field);
  const auto* value = in.field->enum_type()->FindValueByNumber(number);
  return choice.Choose(value != nullptr ? value->name() : Concat(number));
}
void Write(Out out, const Choice& choice) {
  const std::string name(choice.chosen);
  if (!out.is_enum()) return Write(out, &name);
  out.access->SetEnum(out.message, out.field,
                      out.field->enum_type()->FindValueByName(absl::AsciiStrToUpper(name)));
}

void Read(In in, std::vector<Dims>* groups) {
  for (int i = 0; i < in.size(); ++i) {
    groups->push_back(ToDims(in.at<proto::ReplicaGroup>(i).replica_ids()));
  }
}
void Write(Out out, const std::vector<Dims>* groups) {
  for (const Dims& group : *groups) {
    Assign(group, out.Add<proto::ReplicaGroup>().mutable_replica_ids());
  }
}

void Read(In in, std::vector<std::pair<int64_t, int64_t>>* pairs) {
  for (int i = 0; i < in.size(); ++i) {
    const auto& item = in.at<proto::SourceTarget>(i);
    pairs->emplace_back(item.source(), item.target());
  }
}
void Write(Out out, const std::vector<std::pair<int64_t, int64_t>>* pairs) {
  for (const auto& [source, target] : *pairs) {
    auto& item = out.Add<proto::SourceTarget>();
    item.set_source(source);
    item.set_target(target);
  }
}

void Read(In in, std::vector<BufferPair>* pairs) {
  for (int i = 0; i < in.size(); ++i) {
    const auto& item = in.at<proto::BufferPair>(i);
    pairs->push_back({item.result(), item.operand()});
  }
}
void Write(Out out, const std::vector<BufferPair>* pairs) {
  for (const BufferPair& pair : *pairs) {
    auto& item = out.Add<proto::BufferPair>();
    item.set_result(pair.result);
    item.set_operand(pair.operand);
  }
}

void Read(In in, SliceAttrs* slice) {
  for (int i = 0; i < in.size(); ++i) {
    const auto& item = in.at<proto::SliceDimension>(i);
    slice->starts.push_back(item.start());
    slice->limits.push_back(item.limit());
    slice->strides.push_back(item.stride());
  }
}
void Write(Out out, const SliceAttrs* slice) {
  for (size_t d = 0; d < slice->starts.size(); ++d) {
    auto& item = out.Add<proto::SliceDimension>();
    item.set_start(slice->starts[d]);
    item.set_limit(slice->limits[d]);
    item.set_stride(slice->strides[d]);
  }
}

void Read(In in, std::vector<Padding>* padding) {
  for (int i = 0; i < in.size(); ++i) {
    const auto& item = in.at<proto::PaddingConfig::Dimension>(i);
    padding->push_back(
        {item.edge_padding_low(), item.edge_padding_high(), item.interior_padding()});
  }
}
void Write(Out out, const std::vector<Padding>* padding) {
  for (const Padding& dim : *padding) {
    auto& item = out.Add<proto::PaddingConfig::Dimension>();
    item.set_edge_padding_low(dim.low);
    item.set_edge_padding_high(dim.high);
    item.set_interior_padding(dim.interior);
  }
}

void Read(In in, Window* window) {
  for (int i = 0; i < in.size(); ++i) {
    const auto& item = in.at<proto::Window::Dimension>(i);
    window->push_back({item.size(), item.stride(), item.padding_low(), item.padding_high(),
                       item.window_dilation(), item.base_dilation(), item.window_reversal()});
  }
}
void Write(Out out, const Window* window) {
  for (const WindowDim& dim : *window) {
    auto& item = out.Add<proto::Window::Dimension>();
    item.set_size(dim.size);
    item.set_stride(dim.stride);
    item.set_padding_low(dim.pad_low);
    item.set_padding_high(dim.pad_high);
    item.set_window_dilation(dim.window_dilation);
    item.set_base_dilation(dim.base_dilation);
    item.set_window_reversal(dim.reversed);
  }
}

// Only text has dim_labels.
void Read(In, ConvolutionAttrs*) { KILN_UNREACHABLE(); }
void Write(Out, const ConvolutionAttrs*) { KILN_UNREACHABLE(); }

}  // namespace

absl::StatusOr<Attrs> ReadAttrs(Opcode opcode, const proto::Instruction& message) {
  Attrs attrs = DefaultAttrs(opcode);
  for (const Field& field : FieldsOf(opcode, attrs)) {
    if (field.proto_path.empty()) continue;
    const In in = Find<const Message>(&message, field.proto_path);
    auto read = [&](const auto& value) {
      if constexpr (std::is_void_v<decltype(Read(in, value))>) {
        Read(in, value);
        return absl::OkStatus();
      } else {
        return Read(in, value);
      }
    };
    KILN_RETURN_IF_ERROR(InContext(field.proto_path, std::visit(read, field.value)));
  }
  return attrs;
}

void WriteAttrs(Opcode opcode, Attrs attrs, proto::Instruction& message) {
  for (const Field& field : FieldsOf(opcode, attrs)) {
    if (field.proto_path.empty()) continue;
    const Out out = Find<Message>(&message, field.proto_path);
    std::visit([&](const auto& value) { Write(out, value); }, field.value);
  }
  // A module that is not lowered has none of Kiln's own fields.
  if (!message.tiled()) message.clear_depth_group();
}

}  // namespace kiln
