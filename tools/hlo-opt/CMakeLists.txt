add_executable(hlo-opt main.cc)
target_link_libraries(hlo-opt PRIVATE kiln_internal)
