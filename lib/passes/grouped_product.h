// A product in which each row takes the matrix of its own group, as in a mixture of experts.
#ifndef KILN_PASSES_GROUPED_PRODUCT_H_
#define KILN_PASSES_GROUPED_PRODUCT_H_

#include "kiln/formula.h"

namespace kiln::formula {

// Each element of a vector and those before it, added up.
Value RunningSum(Value x);

struct GroupedProduct {
  // A group has the rows from its begin up to its end, which are s32 and lie within `x`. That is
  // [rows, depth], and `matrices` is [groups, depth, columns].
  GroupedProduct(Value begins, Value ends, Value x, Value matrices, ElementType type);

  // [rows, columns], if no row is in two groups. A row that is in none is zero.
  Value result;
  // The results as they are computed, among which every matrix has at least one row.
  Value blocks;
};

}  // namespace kiln::formula

#endif  // KILN_PASSES_GROUPED_PRODUCT_H_
