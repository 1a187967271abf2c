// Spreads the compiling of a module's kernels over objects and threads.
#ifndef KILN_OBJECT_KERNEL_OBJECTS_H_
#define KILN_OBJECT_KERNEL_OBJECTS_H_

#include <functional>
#include <string>
#include <vector>

#include "codegen/code/code.h"
#include "codegen/code/user_passes.h"
#include "object/kernel.h"

namespace kiln::object {

// Such as "kernel.3.add_12": readable in a profile, and free of the module's own punctuation.
std::string KernelSymbol(const HloInstruction& op, int64_t number, char separator);

// Adds the code for one of the ops to the object that has this number. Calls come from any thread.
using EmitKernel = std::function<absl::Status(codegen::Code& code, int64_t op, int64_t object)>;

// Returns what LowerToObject makes of each object, or none if only sizes are wanted.
absl::StatusOr<std::vector<std::string>> CompileObjects(
    const std::vector<const HloInstruction*>& ops, const KernelRequest& request,
    const codegen::Target& target, const codegen::UserPasses& user_passes, const EmitKernel& emit);

}  // namespace kiln::object

#endif  // KILN_OBJECT_KERNEL_OBJECTS_H_
