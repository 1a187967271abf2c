// LLVM's half of lowering.
#ifndef KILN_CODEGEN_CODE_MACHINE_CODE_H_
#define KILN_CODEGEN_CODE_MACHINE_CODE_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "codegen/target.h"

namespace llvm {
class Module;
}

namespace kiln::codegen {

// Gets the text of each stage with its file extension: "mlir", "ll", then "s".
using DumpStage = std::function<void(std::string_view extension, std::string_view text)>;

// Optimises `module`, and returns a position-independent ELF object or PTX. `dump` may be empty.
absl::StatusOr<std::string> CompileToObject(llvm::Module& module, const Target& target,
                                            const DumpStage& dump);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_MACHINE_CODE_H_
