kiln_test(passes_test kiln_internal)
target_compile_definitions(passes_test PRIVATE KILN_PASS_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
