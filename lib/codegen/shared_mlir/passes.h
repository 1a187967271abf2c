// The compiler holds a private copy of MLIR and LLVM, because loading their shared libraries takes
// longer than compiling a small module. A user's passes are built against the shared ones, so they
// run in this small library, which is loaded on demand and gets the kernels as text.
#ifndef KILN_CODEGEN_SHARED_MLIR_PASSES_H_
#define KILN_CODEGEN_SHARED_MLIR_PASSES_H_

#include "codegen/code/user_passes.h"

// What LoadUserPasses calls.
extern "C" const decltype(&kiln::codegen::LoadUserPasses) kiln_load_user_passes;

#endif  // KILN_CODEGEN_SHARED_MLIR_PASSES_H_
