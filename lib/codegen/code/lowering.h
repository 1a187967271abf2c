// From MLIR through LLVM IR to machine code.
#ifndef KILN_CODEGEN_CODE_LOWERING_H_
#define KILN_CODEGEN_CODE_LOWERING_H_

#include <string>

#include "absl/status/statusor.h"
#include "codegen/code/code.h"
#include "codegen/code/machine_code.h"
#include "codegen/code/user_passes.h"

namespace kiln::codegen {

// Returns a position-independent ELF object, or a GPU's PTX, and uses `code` up. The last two may
// be empty.
absl::StatusOr<std::string> LowerToObject(Code& code, const UserPasses& user_passes,
                                          const DumpStage& dump);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_LOWERING_H_
