// The ops that take sizes as operands, such as dynamic_pad, as variants of those that do not.
#ifndef KILN_FORMATS_STABLEHLO_SIZED_H_
#define KILN_FORMATS_STABLEHLO_SIZED_H_

#include <optional>
#include <string>
#include <vector>

#include "formats/stablehlo/syntax.h"
#include "kiln/opcode.h"

namespace kiln::stablehlo {

// Nothing if `op`, which HLO would call `name`, is none of them.
std::optional<Opcode> SizedOpcode(const Operation& op, const std::string& name,
                                  const std::vector<Shape>& operands);
absl::StatusOr<Attrs> ReadSizedAttributes(Opcode opcode, const Operation& op,
                                          const std::vector<Shape>& operands, const File& file);

}  // namespace kiln::stablehlo

#endif  // KILN_FORMATS_STABLEHLO_SIZED_H_
