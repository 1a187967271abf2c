// The pass behind --quantize and --precision.
#ifndef KILN_PASSES_WEIGHTS_QUANTIZE_H_
#define KILN_PASSES_WEIGHTS_QUANTIZE_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/instruction.h"
#include "kiln/module.h"

namespace kiln {

// The accuracy that a user trades for speed.
struct Narrowing {
  // s8 or s4. A backend may also round what integer weights multiply.
  std::optional<ElementType> codes;
  // Products may take their f32 factors in bf16, or on a GPU in tf32.
  bool allows_bf16 = false, allows_tf32 = false;
  // Shell patterns.
  std::vector<std::string> exceptions;
  std::function<void(std::string_view)> note;

  bool changes_weights() const { return codes || allows_bf16; }
  // The exceptions that match the op_name of a product or lookup, or a constant that it takes.
  std::vector<std::string> Matching(const HloInstruction& op) const;
  bool Spares(const HloInstruction& op) const { return !Matching(op).empty(); }
};

// Writes the large float weights of dots, convolutions and lookups as integers times scales, or
// else as bf16, and says what it did. Under s4, tables and the first and last layers get s8. A
// weight that is not finite is an error.
//
// Requires: constants are folded, and are not folded again.
absl::StatusOr<bool> Quantize(HloModule& module, const Narrowing& narrowing);

}  // namespace kiln

#endif  // KILN_PASSES_WEIGHTS_QUANTIZE_H_
