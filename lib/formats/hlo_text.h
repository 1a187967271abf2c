// HLO text, in and out.
#ifndef KILN_FORMATS_HLO_TEXT_H_
#define KILN_FORMATS_HLO_TEXT_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kiln/load.h"
#include "kiln/module.h"

namespace kiln {

// Reads a module and verifies it. An error starts with "LINE:COLUMN: " or names an instruction.
absl::StatusOr<std::unique_ptr<HloModule>> ParseHloText(std::string_view text,
                                                        const LoadOptions& options = {});

struct HloTextOptions {
  // Prints a constant of many elements as {...}, which cannot be parsed back.
  bool elide_large_constants = false;
  // Prints where each instruction came from.
  bool source_info = true;
};

// Prints the computations that the entry reaches, callees first. Names are made unique and safe.
std::string ToHloText(const HloModule& module, const HloTextOptions& options = {});

}  // namespace kiln

#endif  // KILN_FORMATS_HLO_TEXT_H_
