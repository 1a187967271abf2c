# Gives the wheel the notices of the Python packages whose code is compiled into it.
# build_wheel.sh adds those of the system's packages.
set(notices ${SKBUILD_METADATA_DIR}/licenses/bundled)

function(install_licence_of package file)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "from importlib.metadata import distribution; \
print(distribution('${package}').read_text('licenses/${file}').strip())"
    OUTPUT_FILE ${CMAKE_CURRENT_BINARY_DIR}/${package}.notice COMMAND_ERROR_IS_FATAL ANY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${package}.notice DESTINATION ${notices} RENAME ${package})
endfunction()

# For a library whose notice is the comment that opens its header.
function(install_first_comment_of name header)
  file(READ ${header} text)
  string(FIND "${text}" "*/" end)
  string(SUBSTRING "${text}" 0 ${end} comment)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${name}.notice "${comment}*/\n")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.notice DESTINATION ${notices} RENAME ${name})
endfunction()

install_licence_of(nanobind LICENSE)
install_licence_of(numpy LICENSE.txt)
install_first_comment_of(robin_map ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h)
install_first_comment_of(xla ${KILN_FFI_HEADERS}/xla/ffi/api/c_api.h)
