add_library(kiln_generator STATIC
  combining.cc contractions.cc control.cc differential.cc elementwise.cc generator.cc inexact.cc
  movement.cc scope.cc)
target_include_directories(kiln_generator PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_compile_options(kiln_generator PRIVATE -O1)
target_link_libraries(kiln_generator PUBLIC kiln_internal)

add_executable(kiln-differential main.cc)
target_link_libraries(kiln-differential PRIVATE kiln_generator)

kiln_test(generator_test kiln_generator)
