include_guard(GLOBAL)

# gpuexpect_check_code(<target> [BASELINE <file>])
#
# Adds the ctest test <target>.code, with the label "code". It fails if a kernel of the target has a
# loss against the baseline, and needs no GPU. BASELINE defaults to <target>.code.json beside the
# calling CMakeLists.txt.
function(gpuexpect_check_code target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BASELINE" "")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "gpuexpect_check_code(${target}): give only a target, and BASELINE with a file")
  endif()
  if(NOT TARGET ${target})
    message(FATAL_ERROR "gpuexpect_check_code(${target}): there is no such target")
  endif()
  if(NOT arg_BASELINE)
    string(REPLACE "::" "-" arg_BASELINE "${target}.code.json")
  endif()
  cmake_path(ABSOLUTE_PATH arg_BASELINE NORMALIZE)
  get_target_property(type ${target} TYPE)
  set(files "$<TARGET_FILE:${target}>")
  if(type STREQUAL "OBJECT_LIBRARY")
    set(files "$<TARGET_OBJECTS:${target}>")
  endif()
  # From the top of the sources, so that lines are named as the repository has them.
  add_test(NAME ${target}.code
           COMMAND gpuexpect::cli code --baseline "${arg_BASELINE}" ${files}
           WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}" COMMAND_EXPAND_LISTS)
  set_tests_properties(${target}.code PROPERTIES LABELS code)
  # ptxas is beside the compiler, which need not be on the PATH.
  if(CMAKE_CUDA_COMPILER)
    cmake_path(GET CMAKE_CUDA_COMPILER PARENT_PATH tools)
    set_tests_properties(${target}.code PROPERTIES ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${tools}")
  endif()
endfunction()
