// Adding a group of narrow products into each 32-bit lane. Every target can, and gets the same
// integers; one that lacks the instruction widens the factors.
#ifndef KILN_CODEGEN_CODE_DOT_PRODUCTS_H_
#define KILN_CODEGEN_CODE_DOT_PRODUCTS_H_

#include "codegen/code/code.h"

namespace kiln::codegen {

// Adds to each lane of `sums`, at most a register, the products of `group` with that lane's part of
// `groups`. They are four bytes, two kS16, or the kU16 bits of two bf16.
Value AddGroupProducts(Value sums, Value group, Value groups);

// The same for signed bytes in `group` and numbers below 16 in `groups`, which some targets add in
// the halves of a lane. Sums start at zero, take up to kMostNibbleSteps, and mean nothing until
// they are finished.
inline constexpr int kMostNibbleSteps = 8;
Value AddNibbleProducts(Value sums, Value group, Value groups);
Value FinishNibbleProducts(Value sums);

// Of integers, as a kS32.
Value SumOfLanes(Value a);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_DOT_PRODUCTS_H_
