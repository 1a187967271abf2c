kiln_library(kiln_codegen PUBLIC kiln_analysis)
target_include_directories(kiln_codegen SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

set_source_files_properties(shared_mlir/passes.cc PROPERTIES HEADER_FILE_ONLY ON)
add_subdirectory(shared_mlir)
