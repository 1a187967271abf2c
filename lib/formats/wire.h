// Looks into a binary proto whose type is not known.
#ifndef KILN_FORMATS_WIRE_H_
#define KILN_FORMATS_WIRE_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace kiln {

struct WireField {
  int number = 0;
  // A string or a message has bytes. An integer has a value.
  std::optional<std::string_view> bytes;
  uint64_t value = 0;
};

// The fields of one message, or the first million. If `message` is no whole message: none, or with
// `even_if_broken` those before the fault.
std::vector<WireField> WireFields(std::string_view message, bool even_if_broken = false);

// The first field of that number, or one whose number is 0.
WireField FindField(const std::vector<WireField>& fields, int number);

}  // namespace kiln

#endif  // KILN_FORMATS_WIRE_H_
