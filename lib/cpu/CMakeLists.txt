kiln_library(kiln_cpu PUBLIC kiln_object kiln_buffers kiln_passes)

if(KILN_FFI_HEADERS)
  set_source_files_properties(calls/ffi.cc PROPERTIES COMPILE_OPTIONS "-isystem;${KILN_FFI_HEADERS}")
  set_source_files_properties(calls/ffi_missing.cc PROPERTIES HEADER_FILE_ONLY ON)
else()
  set_source_files_properties(calls/ffi.cc PROPERTIES HEADER_FILE_ONLY ON)
endif()
