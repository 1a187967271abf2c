#include "object/buffer_infos.h"

#include <cstddef>

namespace kiln::object {

int64_t AddBufferInfos(const std::vector<Signature::Buffer>& buffers, DataObject& object) {
  std::vector<kiln_buffer_info> infos;
  for (const Signature::Buffer& buffer : buffers) {
    infos.push_back({.rank = buffer.shape.rank(),
                     .bytes = buffer.shape.byte_size(),
                     .alias = static_cast<int32_t>(buffer.alias),
                     .must_alias = buffer.must_alias});
  }
  const int64_t first = object.AddArray(infos);
  int64_t at = first;
  for (const Signature::Buffer& buffer : buffers) {
    object.PointAtData(at + offsetof(kiln_buffer_info, name), object.AddString(buffer.name));
    object.PointAtData(at + offsetof(kiln_buffer_info, type),
                       object.AddString(Name(buffer.shape.type())));
    object.PointAtData(at + offsetof(kiln_buffer_info, dims), object.AddArray(buffer.shape.dims()));
    at += sizeof(kiln_buffer_info);
  }
  return first;
}

}  // namespace kiln::object
