#include "formats/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <limits>

namespace kiln {

std::vector<WireField> WireFields(std::string_view message, bool even_if_broken) {
  using Wire = google::protobuf::internal::WireFormatLite;
  constexpr size_t kMostFields = 1 << 20;
  if (message.size() >= std::numeric_limits<int>::max()) return {};
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(message.data()),
                                            message.size());
  std::vector<WireField> fields;
  while (in.CurrentPosition() < std::ssize(message) && fields.size() < kMostFields) {
    const uint32_t tag = in.ReadTag();
    WireField field = {Wire::GetTagFieldNumber(tag)};
    const Wire::WireType type = Wire::GetTagWireType(tag);
    int size = 0;
    const bool is_whole = type == Wire::WIRETYPE_LENGTH_DELIMITED
                              ? in.ReadVarintSizeAsInt(&size) && in.Skip(size)
                          : type == Wire::WIRETYPE_VARINT ? in.ReadVarint64(&field.value)
                                                          : Wire::SkipField(&in, tag);
    if (field.number == 0 || !is_whole) return even_if_broken ? fields : std::vector<WireField>();
    if (type == Wire::WIRETYPE_LENGTH_DELIMITED)
      field.bytes = message.substr(in.CurrentPosition() - size, size);
    fields.push_back(field);
  }
  return fields;
}

WireField FindField(const std::vector<WireField>& fields, int number) {
  const auto found = std::ranges::find(fields, number, &WireField::number);
  return found != fields.end() ? *found : WireField{};
}

}  // namespace kiln
