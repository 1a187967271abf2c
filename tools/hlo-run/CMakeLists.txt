add_executable(hlo-run comparison.cc main.cc timing.cc trace.cc)
target_include_directories(hlo-run SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(hlo-run PRIVATE kiln_internal)
kiln_link_llvm_archives(hlo-run LLVMSupport)
