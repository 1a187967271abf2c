// What a file may demand of an op's arithmetic beyond the op's own attributes. The IR has no place
// for these: loading meets each with further ops, so that no pass can forget it, or refuses it.
#ifndef KILN_FORMATS_DEMANDS_H_
#define KILN_FORMATS_DEMANDS_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kiln/formula.h"

namespace kiln {

// The error that a function's result may have: an absolute part, and either relative one.
struct Tolerance {
  double absolute = 0, relative = 0, ulps = 0;
};

struct Demands {
  // Of a compare, as HLO text spells it: PARTIAL, WEAK or TOTAL.
  std::string order;
  // Of a contraction, as HLO text spells it, such as dot_bf16_bf16_f32.
  std::string algorithm;
  // Of a function.
  bool highest_accuracy = false;
  std::optional<Tolerance> tolerance;

  bool empty() const {
    return order.empty() && algorithm.empty() && !highest_accuracy && !tolerance;
  }
};

// Kiln never narrows a factor, so it meets every precision. Refuses a name that is none, since XLA
// has had one that changes what the factors mean.
absl::Status CheckPrecision(std::string_view name);

// The op, which is well typed and has the shape `result`, computed as `demands` say. Errors of
// building are left in the operands' builder.
absl::StatusOr<formula::Value> MeetDemands(const Demands& demands, Opcode opcode,
                                           const formula::Values& operands, const Attrs& attrs,
                                           const Shape& result);

}  // namespace kiln

#endif  // KILN_FORMATS_DEMANDS_H_
