// Where each attribute of each op is in StableHLO. The reader and the writer both work from this.
#ifndef KILN_FORMATS_STABLEHLO_ATTRIBUTES_H_
#define KILN_FORMATS_STABLEHLO_ATTRIBUTES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "formats/stablehlo/syntax.h"
#include "kiln/load.h"
#include "kiln/opcode.h"

namespace kiln::stablehlo {

// An attribute's name in the generic form, and in the op's own if that differs. A number in place
// of the latter counts the attributes that have no name.
struct Key {
  Key(const char* generic, const char* custom = "") : generic(generic), custom(custom) {}
  std::string_view generic, custom;
};

// A reader sets the values that the op has, and a writer prints them all.
class AttributeVisitor {
 public:
  virtual ~AttributeVisitor() = default;
  virtual void Integer(Key key, int64_t& value, std::string_view type = "i64") = 0;
  virtual void Float(Key key, float& value) = 0;
  virtual void Flag(Key key, bool& value) = 0;
  virtual void Integers(Key key, Dims& values, std::string_view type = "i64") = 0;
  // A matrix of two columns, row after row.
  virtual void Pairs(Key key, Dims& values) = 0;
  virtual void Choice(Key key, std::string_view kind, const std::vector<std::string_view>& names,
                      int& value) = 0;
  virtual void Record(Key key, std::string_view kind, absl::FunctionRef<void()> fields) = 0;
  // For the input, kernel and output, a label for each dimension.
  virtual void Labels(Key key, std::vector<std::vector<std::string>>& labels) = 0;
};

// `attrs` is of the opcode's kind. It leaves out constants, parameters and custom calls.
absl::Status VisitAttributes(Opcode opcode, Attrs& attrs, const std::vector<Shape>& operands,
                             AttributeVisitor& visitor);

// The attributes that `op` spells.
absl::StatusOr<Attrs> ReadAttributes(Opcode opcode, const Operation& op,
                                     const std::vector<Shape>& operands, const File& file);
// What `op` demands beyond those.
absl::StatusOr<Demands> ReadDemands(Opcode opcode, const Operation& op);
// Refuses the items of `attributes` that no reader has found, unless they are harmless to `owner`.
absl::Status CheckUnread(std::string_view owner, const Attribute& attributes,
                         const LoadOptions& options);
// The integers in a list, an array or a dense attribute, however nested.
absl::StatusOr<Dims> IntegersOf(const Attribute& attribute, const File& file);

}  // namespace kiln::stablehlo

#endif  // KILN_FORMATS_STABLEHLO_ATTRIBUTES_H_
