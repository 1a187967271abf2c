# It opens the driver when a context is created, so building it takes nothing from NVIDIA.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(kiln_cuda STATIC ${sources})
add_library(Kiln::Cuda ALIAS kiln_cuda)
set_target_properties(kiln_cuda PROPERTIES EXPORT_NAME Cuda)
target_include_directories(kiln_cuda PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(kiln_cuda PRIVATE _GNU_SOURCE)
target_compile_options(kiln_cuda PRIVATE -O2)
target_link_libraries(kiln_cuda PUBLIC kiln_runtime ${CMAKE_DL_LIBS})
