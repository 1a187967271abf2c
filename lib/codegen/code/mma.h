// The instructions of NVIDIA's tensor cores. Every lane of a warp must reach them.
//
// A *fragment* is a kU32 in each lane. It holds a matrix of 8 rows of 16 bytes, of which lane L has
// word L % 4 of row L / 4.
#ifndef KILN_CODEGEN_CODE_MMA_H_
#define KILN_CODEGEN_CODE_MMA_H_

#include "codegen/code/code.h"
#include "kiln/element_type.h"

namespace kiln::codegen::nvptx {

// Four fragments from shared memory. Each lane points at a row, aligned to its 16 bytes: lanes 0 to
// 7 at those of the first, and so on. They are transposed as matrices of 16-bit elements.
Values LoadFragments(Value row, bool transposes);

// Adds the products of 16 rows and 8 columns over 32 bytes of depth. The types are both f16, both
// bf16, both f32, which stands for tf32, or bytes. `rows` are the upper and lower fragments of the
// first half of the depth, then those of the second; `columns` has one for each half. Lane L has
// the sums of columns L % 4 * 2 and the next, in row L / 4 and then in the row 8 below.
Values MultiplyFragments(ElementType left, ElementType right, const Values& rows,
                         const Values& columns, const Values& sums);

// Each lane, to the nearest f32 that has 10 bits of mantissa.
Value RoundToTf32(Value a);

}  // namespace kiln::codegen::nvptx

#endif  // KILN_CODEGEN_CODE_MMA_H_
