add_executable(toy-compile toy.cc)
target_compile_definitions(toy-compile PRIVATE KILN_CC="${CMAKE_C_COMPILER}")
target_compile_options(toy-compile PRIVATE -O0)
target_link_libraries(toy-compile PRIVATE kiln_internal)
