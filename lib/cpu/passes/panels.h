// Storing a contraction's right operand in the order in which tiles read it.
#ifndef KILN_CPU_PASSES_PANELS_H_
#define KILN_CPU_PASSES_PANELS_H_

#include <functional>

#include "absl/status/statusor.h"
#include "kiln/builder.h"

namespace kiln::cpu {

// Gives the op that kernels are to read `panels` from.
using Store = std::function<absl::StatusOr<Op>(Builder&, Op panels)>;
// As a constant, or as a layer of one.
absl::StatusOr<Op> StoreKnown(Builder& b, Op panels);

// Contractions with equal keys can share their panels.
Dims PackingKey(const HloInstruction& contraction);

// The right operand of `contraction`, or an array of its dimensions, as [depth, batches, columns].
Op AsMatrices(Builder& b, const HloInstruction& contraction, Op weight);
Op FromMatrices(Builder& b, const HloInstruction& contraction, Op matrices);

// Stores such matrices in panels of `width` columns, with each `group` of depth together, and gives
// the view that undoes it.
absl::StatusOr<Op> Pack(Builder& b, Op matrices, int64_t width, int64_t group, const Store& store);

// Makes the lookups in a table read `view`, which has its elements, so that there is one copy.
void RedirectLookups(Builder& b, Op table, Op view);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_PANELS_H_
