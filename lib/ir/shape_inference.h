// The typing rules of every op, shared by the builder, the parsers and the verifier.
#ifndef KILN_IR_SHAPE_INFERENCE_H_
#define KILN_IR_SHAPE_INFERENCE_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kiln/computation.h"

namespace kiln {

// Checks that a shape is well formed and within the limits.
absl::Status CheckShape(const Shape& shape);

// Whether two shapes are equal when dynamic dimensions are taken at their bounds.
bool SameBounds(const Shape& a, const Shape& b);

// Checks an op, whose attributes may be anything, and returns its shape. If `declared` is given, it
// is checked and returned. Ops such as reshape and convert cannot do without it.
absl::StatusOr<Shape> InferShape(Opcode opcode, const std::vector<HloInstruction*>& operands,
                                 const Attrs& attrs, const std::vector<HloComputation*>& callees,
                                 const Shape* declared = nullptr);

}  // namespace kiln

#endif  // KILN_IR_SHAPE_INFERENCE_H_
