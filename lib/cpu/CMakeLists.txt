find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

kiln_library(kiln_cpu PUBLIC kiln_ir kiln_buffers kiln_runtime kiln_passes PRIVATE lldELF MLIR LLVM)
target_include_directories(kiln_cpu SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

if(KILN_FFI_HEADERS)
  set_source_files_properties(calls/ffi.cc PROPERTIES COMPILE_OPTIONS "-isystem;${KILN_FFI_HEADERS}")
  set_source_files_properties(calls/ffi_missing.cc PROPERTIES HEADER_FILE_ONLY ON)
else()
  set_source_files_properties(calls/ffi.cc PROPERTIES HEADER_FILE_ONLY ON)
endif()

# The archives that object/archives.cc embeds.
set(embedded kiln_runtime kiln_lapack)
set(definitions KILN_ARCHIVE_DIR="${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}")
if(TARGET kiln_onednn)
  list(APPEND embedded kiln_onednn)
  list(APPEND definitions KILN_HAS_ONEDNN)
endif()
list(TRANSFORM embedded REPLACE ".+" "${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/lib\\0.a" OUTPUT_VARIABLE files)
add_dependencies(kiln_cpu ${embedded})
set_source_files_properties(object/archives.cc PROPERTIES OBJECT_DEPENDS "${files}"
  COMPILE_DEFINITIONS "${definitions}")
