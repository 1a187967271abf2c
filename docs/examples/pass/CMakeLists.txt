# Builds against an installed Kiln.
cmake_minimum_required(VERSION 3.25)
project(KilnTutorial C CXX)
find_package(Kiln REQUIRED COMPONENTS Compiler)

add_library(tune SHARED tune.cc)
target_link_libraries(tune PUBLIC Kiln::Compiler)

add_executable(compare compare.cc)
target_link_libraries(compare PRIVATE tune)
