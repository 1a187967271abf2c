// A dot or convolution seen as batches of matrix products.
#ifndef KILN_ANALYSIS_CONTRACTION_H_
#define KILN_ANALYSIS_CONTRACTION_H_

#include <cstdint>

#include "analysis/affine.h"
#include "kiln/instruction.h"

namespace kiln {

bool IsContraction(const HloInstruction& instruction);

// What has been decided for a contraction. Any other op is not tiled.
Tiling TilingOf(const HloInstruction& instruction);
void SetTiling(HloInstruction& contraction, Tiling tiling);

// Rows come from the left operand alone and columns from the right alone. A convolution's batches
// are its groups, its rows are its output positions, and its columns are a group's features.
struct MatrixSizes {
  int64_t batches = 1, rows = 1, columns = 1, depth = 1;
};
MatrixSizes MatrixSizesOf(const HloInstruction& contraction);

// The dimensions of the right operand that hold the columns, major first.
Dims ColumnDims(const HloInstruction& contraction);

Index ResultIndex(const HloInstruction& contraction, const Affine& batch, const Affine& row,
                  const Affine& column);

}  // namespace kiln

#endif  // KILN_ANALYSIS_CONTRACTION_H_
