# The server is built where its libraries are installed.
find_package(nlohmann_json QUIET)
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(httplib QUIET cpp-httplib)
endif()
if(nlohmann_json_FOUND AND httplib_FOUND)
  add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples/server server)
endif()
