kiln_library(kiln_codegen PUBLIC kiln_analysis MLIR LLVM)
target_include_directories(kiln_codegen SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
