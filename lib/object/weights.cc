#include "object/weights.h"

#include <cstring>
#include <string>

#include "ir/dims.h"
#include "kiln/memory_plan.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/xxhash.h"
#include "runtime/checksum.h"

namespace kiln::object {
namespace {

std::string_view BytesOf(const Literal& literal) {
  return {literal.data<char>().data(), literal.bytes().size()};
}

std::array<uint64_t, 2> HashOf(const void* bytes, size_t size) {
  const auto hash = llvm::xxh3_128bits({static_cast<const uint8_t*>(bytes), size});
  return {hash.low64, hash.high64};
}

}  // namespace

int64_t Weights::Add(const Literal& literal) {
  const std::string_view bytes = BytesOf(literal);
  const Hash hash = HashOf(bytes.data(), bytes.size());
  for (auto [entry, end] = parts_by_hash_.equal_range(hash); entry != end; ++entry) {
    const Part& part = parts_[entry->second];
    if (BytesOf(part.literal) == bytes) return part.offset;
  }
  parts_by_hash_.emplace(hash, parts_.size());
  hashes_.push_back(hash);
  parts_.push_back({bytes_, literal});
  bytes_ += RoundUp(std::ssize(bytes), kBufferAlignment);
  return parts_.back().offset;
}

void Weights::Write(const ByteSink& write) const {
  for (const Part& part : parts_) {
    const std::string_view bytes = BytesOf(part.literal);
    write(bytes);
    write(std::string(FloorMod(-std::ssize(bytes), kBufferAlignment), '\0'));
  }
}

kiln_weights_header Weights::Header() const {
  static_assert(sizeof(kiln_weights_header) == kBufferAlignment);
  const Hash all = HashOf(hashes_.data(), hashes_.size() * sizeof(Hash));
  kiln_weights_header header = {
      .version = KILN_WEIGHTS_VERSION, .bytes = bytes_, .fingerprint = {all[0], all[1]}};
  std::memcpy(header.magic, KILN_WEIGHTS_MAGIC, sizeof header.magic);
  return header;
}

uint64_t Weights::Checksum() const {
  static_assert(sizeof(kiln_checksum) == kBufferAlignment, "it pads each part as the file does");
  kiln_checksum sum = {};
  for (const Part& part : parts_)
    kiln_checksum_add(&sum, part.literal.bytes().data(), part.literal.bytes().size());
  return kiln_checksum_value(&sum);
}

}  // namespace kiln::object
