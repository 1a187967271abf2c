// A product in which each row takes the matrix of its own group, as in a mixture of experts.
#ifndef KILN_PASSES_GROUPED_PRODUCT_H_
#define KILN_PASSES_GROUPED_PRODUCT_H_

#include "kiln/formula.h"

namespace kiln::formula {

// Each element and those before it along a dimension, added up.
Value RunningSum(Value x, int64_t dim);

struct GroupedProduct {
  // `is_member` is pred[groups, rows], `x` is [rows, depth] and `matrices` [groups, depth,
  // columns].
  GroupedProduct(Value is_member, Value x, Value matrices, ElementType type);

  // [rows, columns], if no row is in two groups. A row that is in none is zero.
  Value result;
  // The results as they are computed, among which every matrix has at least one row.
  Value blocks;
};

}  // namespace kiln::formula

#endif  // KILN_PASSES_GROUPED_PRODUCT_H_
