cmake_minimum_required(VERSION 3.25)
project(KilnServer CXX)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT TARGET Kiln::Runtime)
  find_package(Kiln REQUIRED)
endif()
find_package(nlohmann_json REQUIRED)
find_package(absl REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

add_executable(kiln-server datatypes.cc main.cc model.cc private_files.cc protocol.cc shapes.cc)
target_compile_features(kiln-server PRIVATE cxx_std_20)
target_link_libraries(kiln-server PRIVATE Kiln::Runtime PkgConfig::httplib nlohmann_json::nlohmann_json
  absl::cleanup absl::strings absl::flags absl::flags_parse absl::flags_usage ${CMAKE_DL_LIBS})
