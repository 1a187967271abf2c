// Assembles the part of a draft that deals in symbolic sizes.
#ifndef KILN_FORMATS_SYMBOLIC_H_
#define KILN_FORMATS_SYMBOLIC_H_

#include <functional>
#include <vector>

#include "formats/draft.h"
#include "kiln/builder.h"

namespace kiln {

// Whether it has an open dimension, or takes sizes as operands.
bool IsSymbolic(const DraftInstruction& instruction);

// Adds to a computation what an instruction with static shapes stands for.
using AddStatic = std::function<absl::StatusOr<Op>(const DraftInstruction&, const Ops& operands,
                                                   HloComputation&)>;

// Makes the module's entry, with its calls inlined. `computations` has, by their places in the
// draft, those in which nothing is symbolic. The draft has each instruction after its operands.
absl::Status AssembleSymbolic(const DraftModule& draft, const LoadOptions& options,
                              const std::vector<HloComputation*>& computations,
                              const AddStatic& add_static, HloModule& module);

}  // namespace kiln

#endif  // KILN_FORMATS_SYMBOLIC_H_
