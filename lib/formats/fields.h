// Where each attribute of each op is in HLO text and in HloInstructionProto. The two readers and
// the two writers all work from this one description.
#ifndef KILN_FORMATS_FIELDS_H_
#define KILN_FORMATS_FIELDS_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "kiln/opcode.h"

namespace kiln {

// One of a list of names.
struct Choice {
  std::span<const std::string_view> names;
  std::span<const std::string_view> synonyms;  // Of the first name.
  std::string_view chosen;
  std::function<void(int)> set;

  // Ignores case.
  absl::Status Choose(std::string_view name) const;
};

// One number that is written as a list of one.
struct OneDim {
  int64_t* value;
};

struct Field {
  enum class Presence : uint8_t {
    kOptional,  // Text leaves it out when it has its default value.
    kShown,     // Always printed.
    kRequired,  // Always printed, and text must have it.
  };
  // A ConvolutionAttrs stands for its dim_labels.
  using Value = std::variant<bool*, int*, int64_t*, float*, std::string*, Choice, OneDim, Dims*,
                             std::vector<Dims>*, std::vector<std::pair<int64_t, int64_t>>*,
                             std::vector<BufferPair>*, SliceAttrs*, std::vector<Padding>*, Window*,
                             ConvolutionAttrs*>;

  // Either is empty if that format has the value elsewhere.
  std::string_view text_name;
  std::string_view proto_path;  // Names of fields, joined by dots.
  Value value;
  Presence presence = Presence::kOptional;
};

// The fields point into `attrs`, which is of the opcode's kind. They leave out what needs the rest
// of the instruction: a constant's value, and a custom call's layouts and aliases.
std::vector<Field> FieldsOf(Opcode opcode, Attrs& attrs);

}  // namespace kiln

#endif  // KILN_FORMATS_FIELDS_H_
