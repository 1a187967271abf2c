// Changing what passes in and out of a while or conditional.
//
// The elements of a value are those of a tuple, or else the value itself. A loop's elements are its
// state.
#ifndef KILN_PASSES_CONTROL_REBUILD_H_
#define KILN_PASSES_CONTROL_REBUILD_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kiln/builder.h"
#include "kiln/computation.h"

namespace kiln {

// Calls `visit` on each while and conditional, inner and later ones first, and says if anything
// changed. Each tuple that crosses the op's boundary is by then made by a tuple instruction on one
// side and read only by get-tuple-element on the other. `visit` may replace the op.
bool VisitControlFlow(HloModule& module, const std::function<bool(HloInstruction&)>& visit);

// The same for loops alone, and for a `visit` that edits the body: each loop first gets its own.
bool EditLoopBodies(HloModule& module, const std::function<bool(HloInstruction&)>& visit);

int64_t ElementCount(const Shape& shape);
// An element of the op's operand or of a callee's root.
Op Element(Op made, int64_t index);
// Which element of its computation's parameter `x` is, if any.
std::optional<int64_t> ParameterElement(const HloInstruction& x);
// Whether the loop's body hands an element on unchanged.
bool IsInvariant(const HloInstruction& loop, int64_t element);

// Instructions that read an element of the op's result, or of a callee's parameter.
struct Read {
  Op reader;
  int64_t element;
};
std::vector<Read> Reads(Op value);

// For instructions of a callee, the values in the caller that they always equal.
using OuterValues = absl::flat_hash_map<const HloInstruction*, Op>;

// What a callee is to receive.
struct Inputs {
  // The elements that it keeps, in order. Nothing that is left may need the others.
  Dims kept;
  // Constants, iotas and broadcasts among these are copied in. The rest become further elements.
  OuterValues outer;
};

// Gives a loop, which has a tuple for its state and a body of its own, one more element. The body
// hands it on unchanged. Returns the body's read of it.
Op AddState(HloInstruction& loop, Op initial);

// These replace the op by one with new callees.
void RebuildWhile(HloInstruction& loop, const Inputs& state);
void RebuildConditional(HloInstruction& conditional, const std::vector<Inputs>& branches,
                        const Dims& kept_results);

}  // namespace kiln

#endif  // KILN_PASSES_CONTROL_REBUILD_H_
