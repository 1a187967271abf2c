kiln_library(kiln_object PUBLIC kiln_codegen kiln_runtime)

# The archives that archives.cc embeds.
set(embedded kiln_runtime kiln_lapack kiln_cuda)
set(definitions KILN_ARCHIVE_DIR="${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}")
if(TARGET kiln_onednn)
  list(APPEND embedded kiln_onednn)
  list(APPEND definitions KILN_HAS_ONEDNN)
endif()
list(TRANSFORM embedded REPLACE ".+" "${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/lib\\0.a" OUTPUT_VARIABLE files)
add_dependencies(kiln_object ${embedded})
set_source_files_properties(archives.cc PROPERTIES OBJECT_DEPENDS "${files}"
  COMPILE_DEFINITIONS "${definitions}")
