// The constants that an artifact's programs read.
#ifndef KILN_OBJECT_WEIGHTS_H_
#define KILN_OBJECT_WEIGHTS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "kiln/literal.h"
#include "runtime/program.h"

namespace kiln::object {

using ByteSink = std::function<void(std::string_view bytes)>;

// One allocation, with each distinct constant on a cache line, in the order of first use.
class Weights {
 public:
  // Returns the constant's offset.
  int64_t Add(const Literal& literal);
  int64_t bytes() const { return bytes_; }

  void Write(const ByteSink& write) const;
  // What a file of these weights starts with.
  kiln_weights_header Header() const;
  // What the runtime must find the rest of that file to have.
  uint64_t Checksum() const;

 private:
  using Hash = std::array<uint64_t, 2>;
  struct Part {
    int64_t offset;
    Literal literal;
  };

  std::vector<Part> parts_;
  std::vector<Hash> hashes_;  // Of each part.
  std::multimap<Hash, size_t> parts_by_hash_;
  int64_t bytes_ = 0;
};

}  // namespace kiln::object

#endif  // KILN_OBJECT_WEIGHTS_H_
