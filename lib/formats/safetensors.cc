// A file is the size of its header as 8 bytes, the header as JSON, and then the arrays.
#include "formats/safetensors.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <cmath>
#include <cstring>
#include <filesystem>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "formats/layout.h"
#include "formats/mistaken.h"
#include "formats/names.h"
#include "ir/shape_inference.h"
#include "ir/status.h"

namespace kiln {
namespace {

using Json = google::protobuf::Value;

// The format's own limit.
constexpr uint64_t kLargestHeader = 100'000'000;

const Json& Field(const Json& object, const std::string& name) {
  const auto& fields = object.struct_value().fields();
  return fields.contains(name) ? fields.at(name) : Json::default_instance();
}

std::optional<Dims> Sizes(const Json& list) {
  if (!list.has_list_value()) return std::nullopt;
  Dims sizes;
  for (const Json& item : list.list_value().values()) {
    const double size = item.number_value();
    if (!item.has_number_value() || size < 0 || size > 0x1p53 || size != std::floor(size)) {
      return std::nullopt;
    }
    sizes.push_back(static_cast<int64_t>(size));
  }
  return sizes;
}

std::optional<ElementType> TypeNamed(const std::string& dtype) {
  const std::map<std::string, std::string> renamed = {
      {"BOOL", "pred"}, {"F8_E4M3", "f8e4m3fn"}, {"F8_E8M0", "f8e8m0fnu"}};
  const auto type = ElementTypeNamed(
      renamed.contains(dtype)
          ? renamed.at(dtype)
          : absl::AsciiStrToLower(absl::StrReplaceAll(dtype, {{"I", "S"}, {"_", ""}})));
  // The format packs the types under a byte.
  const bool fills_bytes = type && Shape(*type, {}).is_array() && BitWidth(*type) >= 8;
  return fills_bytes || type == ElementType::kPred ? type : std::nullopt;
}

absl::StatusOr<Literal> ReadTensor(const Json& entry, const FileContents& file,
                                   std::string_view data) {
  const std::string& dtype = Field(entry, "dtype").string_value();
  const std::optional<ElementType> type = TypeNamed(dtype);
  if (!type) return Unimplemented("its dtype ", Excerpt(dtype), " is not supported");
  const std::optional<Dims> dims = Sizes(Field(entry, "shape"));
  const std::optional<Dims> range = Sizes(Field(entry, "data_offsets"));
  if (!dims || !range || range->size() != 2) return InvalidArgument("its entry is malformed");
  const Shape shape(*type, *dims);
  KILN_RETURN_IF_ERROR(CheckShape(shape));
  if (range->back() - range->front() != shape.byte_size()) {
    return InvalidArgument("its data_offsets do not span the bytes of ", shape.ToString());
  }
  if (range->back() > std::ssize(data)) return InvalidArgument("the file is truncated");
  const std::string_view bytes = data.substr(range->front(), shape.byte_size());
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data()) % ByteWidth(*type) == 0;
  Literal tensor =
      is_aligned ? Literal(shape, file.Share(bytes)) : Literal::CopyOf(shape, bytes.data());
  ClearUnusedBits(tensor);
  return tensor;
}

absl::StatusOr<Tensors> ReadTensors(const std::string& path, const FileContents& file) {
  uint64_t size = 0;
  if (file.bytes.size() >= sizeof size) std::memcpy(&size, file.bytes.data(), sizeof size);
  Json header;
  if (size == 0 || size > std::min(kLargestHeader, file.bytes.size() - sizeof size) ||
      !google::protobuf::util::JsonStringToMessage(
           std::string(file.bytes.substr(sizeof size, size)), header.mutable_struct_value())
           .ok()) {
    const absl::Status error =
        InvalidArgument("this is no safetensors file, or its header is truncated");
    return InFile(path, ExplainMistake(file.bytes, Role::kWeights, error));
  }
  const auto& fields = header.struct_value().fields();
  Tensors tensors;
  for (const auto& [name, entry] : std::map<std::string, Json>(fields.begin(), fields.end())) {
    if (name == "__metadata__") continue;
    const absl::StatusOr<Literal> tensor =
        ReadTensor(entry, file, file.bytes.substr(sizeof size + size));
    KILN_RETURN_IF_ERROR(InContext(Concat(path, ": tensor ", Excerpt(name)), tensor.status()));
    tensors[name] = *tensor;
  }
  return tensors;
}

// The names of the tensors in each shard, by the shard's path. Empty if `text` is no index.
using Shards = std::map<std::string, std::set<std::string>>;
absl::StatusOr<Shards> ReadIndex(const std::string& path, std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  // A safetensors file has zeros in the size of its header.
  if (text.size() > kLargestHeader || text.find('\0') != text.npos ||
      text.find("\"weight_map\"") == text.npos) {
    return Shards();
  }
  Json index;
  if (!google::protobuf::util::JsonStringToMessage(std::string(text), index.mutable_struct_value())
           .ok()) {
    return InvalidArgument(path, ": the index is not JSON, or it is truncated");
  }
  Shards shards;
  for (const auto& [name, shard] : Field(index, "weight_map").struct_value().fields()) {
    if (shard.string_value().empty())
      return InvalidArgument(path, ": the weight_map gives no file for ", Excerpt(name));
    shards[std::filesystem::path(path).parent_path() / shard.string_value()].insert(name);
  }
  if (shards.empty()) return InvalidArgument(path, ": the weight_map names no tensor");
  return shards;
}

}  // namespace

absl::StatusOr<Tensors> LoadSafetensors(const std::string& path) {
  KILN_ASSIGN_OR_RETURN(const FileContents file, ReadInput(path, Role::kWeights));
  KILN_ASSIGN_OR_RETURN(const Shards shards, ReadIndex(path, file.bytes));
  if (shards.empty()) return ReadTensors(path, file);
  Tensors tensors;
  for (const auto& [shard, names] : shards) {
    const absl::StatusOr<FileContents> contents = ReadContents(shard);
    absl::StatusOr<Tensors> held =
        contents.ok() ? ReadTensors(shard, *contents) : contents.status();
    KILN_RETURN_IF_ERROR(InFile(path, held.status()));
    for (const std::string& name : names) {
      if (!tensors.insert(held->extract(name)).inserted)
        return InvalidArgument(path, ": its shard ", shard, " lacks the tensor ", Excerpt(name));
    }
  }
  return tensors;
}

std::vector<std::string> WithShards(const std::vector<std::string>& paths) {
  std::vector<std::string> all = paths;
  for (const std::string& path : paths) {
    // A pipe can be read only once.
    if (std::error_code error; !std::filesystem::is_regular_file(path, error)) continue;
    const FileContents file = ReadContents(path).value_or(FileContents{});
    for (const auto& [shard, names] : ReadIndex(path, file.bytes).value_or(Shards()))
      all.push_back(shard);
  }
  return all;
}

}  // namespace kiln
