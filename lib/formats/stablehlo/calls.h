// The attributes that tie a module to its surroundings: those of calls, and of its entry.
#ifndef KILN_FORMATS_STABLEHLO_CALLS_H_
#define KILN_FORMATS_STABLEHLO_CALLS_H_

#include <string>
#include <vector>

#include "formats/stablehlo/syntax.h"

namespace kiln::stablehlo {

// The functions that a call, a composite or a custom call names.
std::vector<std::string> CalledSymbols(const Operation& op, Opcode opcode);

std::string CustomCallTarget(const Operation& op);
// Fills in the attributes, layouts and aliases of `call`, which has its shape.
absl::Status ReadCustomCall(const Operation& op, const std::vector<Shape>& operands,
                            const File& file, DraftInstruction& call);

// Reads aliases, donors and frontend attributes, and refuses a module for several devices.
absl::Status ReadEntryAttributes(const Operation& module, const Operation& entry, const File& file,
                                 DraftModule& draft);

}  // namespace kiln::stablehlo

#endif  // KILN_FORMATS_STABLEHLO_CALLS_H_
