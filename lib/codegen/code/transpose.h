#ifndef KILN_CODEGEN_CODE_TRANSPOSE_H_
#define KILN_CODEGEN_CODE_TRANSPOSE_H_

#include "codegen/code/code.h"

namespace kiln::codegen {

// Lane j of vector i becomes lane i of vector j. There may be any number of each.
Values TransposeLanes(const Values& rows);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_TRANSPOSE_H_
