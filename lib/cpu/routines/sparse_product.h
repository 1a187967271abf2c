// The product of a matrix in compressed sparse rows with a dense one.
#ifndef KILN_CPU_ROUTINES_SPARSE_PRODUCT_H_
#define KILN_CPU_ROUTINES_SPARSE_PRODUCT_H_

#include "cpu/routines/routines.h"

namespace kiln::cpu {

// The routine for a well-formed call of kSparseProduct, or null.
Routine SparseProductFor(const HloInstruction& op);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_SPARSE_PRODUCT_H_
