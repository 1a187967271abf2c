# A libcuda.so.1 that interprets PTX. It has a folder to itself, for LD_LIBRARY_PATH.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(kiln_stand_in_driver SHARED ${sources})
set_target_properties(kiln_stand_in_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(kiln_stand_in_driver PRIVATE -O2 -ffp-contract=off -fno-math-errno)
target_include_directories(kiln_stand_in_driver PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_options(kiln_stand_in_driver PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
target_link_libraries(kiln_stand_in_driver PRIVATE absl::strings Threads::Threads)
