# kiln_add_model(TARGET MODULE file... [WEIGHTS file...] [CPU name...] [OPTIONS flag...])
#
# Makes a static library of compiled modules. What links it can include TARGET.h, which declares
# TARGET_program. With several modules there is a TARGET_STEM_program for each.
# When cross-compiling, set KILN_HLO_COMPILE to an hlo-compile that runs on the build machine.
function(kiln_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 model "" "" "MODULE;WEIGHTS;CPU;OPTIONS")
  if(NOT model_MODULE OR model_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "Usage: kiln_add_model(TARGET MODULE file... [WEIGHTS file...] [CPU name...] [OPTIONS flag...])")
  endif()
  if(TARGET Kiln::hlo-compile AND NOT KILN_HLO_COMPILE)
    set(compiler Kiln::hlo-compile)
  else()
    find_program(KILN_HLO_COMPILE hlo-compile REQUIRED NO_CMAKE_FIND_ROOT_PATH)
    set(compiler ${KILN_HLO_COMPILE})
  endif()

  set(flags ${model_OPTIONS})
  set(inputs)
  foreach(file IN LISTS model_MODULE model_WEIGHTS)
    get_filename_component(path "${file}" ABSOLUTE)
    list(APPEND inputs "${path}")
    if(file IN_LIST model_WEIGHTS)
      if(path MATCHES "\\.json$" AND EXISTS "${path}")  # The model depends on its shards too.
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
        file(READ "${path}" index)
        string(REGEX MATCHALL "[^\"]+\\.safetensors" shards "${index}")
        list(REMOVE_DUPLICATES shards)
        get_filename_component(checkpoint "${path}" DIRECTORY)
        list(TRANSFORM shards PREPEND "${checkpoint}/")
        list(APPEND inputs ${shards})
      endif()
      string(PREPEND path --weights=)
    endif()
    list(APPEND flags "${path}")
  endforeach()
  if(model_CPU)
    list(JOIN model_CPU , cpus)
    list(APPEND flags --cpu=${cpus})
  endif()
  if(CMAKE_CROSSCOMPILING)
    list(APPEND flags --target=${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  endif()

  string(MAKE_C_IDENTIFIER ${target} name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.kiln")
  set(weights_file)
  if("${model_OPTIONS}" MATCHES "--external-weights[=;]([^;]+)")
    set(weights_file "${CMAKE_MATCH_1}")
  endif()
  add_custom_command(OUTPUT "${folder}/${name}.o" "${folder}/${name}.h" ${weights_file}
    COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
    COMMAND ${compiler} ${flags} -o "${folder}/${name}.o" --name ${name}
    DEPENDS ${compiler} ${inputs}
    COMMENT "Compiling the model ${target}" VERBATIM)
  add_library(${target} STATIC "${folder}/${name}.o")
  set(language CXX)
  if(CMAKE_C_ARCHIVE_CREATE)
    set(language C)
  endif()
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
  target_include_directories(${target} INTERFACE "${folder}")

  # Only a model that calls LAPACK ends up depending on it.
  find_library(KILN_OPENBLAS openblas)
  target_link_libraries(${target} INTERFACE Kiln::Lapack)
  if(KILN_OPENBLAS)
    target_link_libraries(${target} INTERFACE "-Wl,--push-state,--as-needed,${KILN_OPENBLAS},--pop-state")
  endif()
endfunction()
