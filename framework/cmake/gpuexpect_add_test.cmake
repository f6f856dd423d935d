include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/gpuexpect_audit.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/gpuexpect_check_code.cmake")

# gpuexpect_name_lines(<target>)
#
# Compiles the target's host code so that a call stack has the same functions and lines however that
# code is optimised. Device code is unchanged.
function(gpuexpect_name_lines target)
  _gpuexpect_add_lines(${target})
  _gpuexpect_name_functions(${target})
endfunction()

# Line tables and no tail calls, which is enough for a failure to name its lines.
function(_gpuexpect_add_lines target)
  set(nvcc "$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>")
  set(host "$<${nvcc}:-Xcompiler=>")
  # Where functions lie end to end, as in a debug build, libbacktrace takes them for one address
  # range, and loses the lines after any inline function in it that another source file has too.
  # Aligning them leaves gaps.
  target_compile_options(${target} PRIVATE "${host}-falign-functions=64")
  # Where two source files compile a template to code of the same size, GNU ld keeps the first copy
  # and lets the debug information of both describe it. It does not if their symbols differ, so the
  # assembler keeps its local labels until the link. Link-time optimisation leaves only one copy, and
  # warns if objects have different options for the assembler. nvcc splits its argument at the comma.
  set(property "TARGET_PROPERTY:INTERPROCEDURAL_OPTIMIZATION")
  set(at_link "$<OR:$<BOOL:$<${property}>>,$<BOOL:$<${property}_$<UPPER_CASE:$<CONFIG>>>>>")
  target_compile_options(
    ${target} PRIVATE "$<IF:${nvcc},-Xcompiler=-Xassembler$<COMMA>-L,$<$<NOT:${at_link}>:-Wa$<COMMA>-L>>")
  target_link_options(${target} PUBLIC "$<BUILD_INTERFACE:$<HOST_LINK:LINKER:--discard-locals>>")
  # -g1 would lower the level of a build that already has debug information.
  target_compile_options(
    ${target} PRIVATE "${host}-fno-optimize-sibling-calls"
                      "$<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:${host}-g1>")
endfunction()

# After that, for code whose functions are named in a file of accepted findings.
function(_gpuexpect_name_functions target)
  set(host "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xcompiler=>")
  # -g1 has no namespaces or classes for an inlined function with internal linkage.
  set(plain "$<NOT:$<CONFIG:Debug,RelWithDebInfo>>")
  target_compile_options(${target} PRIVATE "$<${plain}:${host}-g2>"
                                           "$<${plain}:${host}-fno-var-tracking>")
  # Compilers merge code that is alike, and the one copy is then named after only one of its sources.
  set(apart -fno-crossjumping -fno-tree-tail-merge -fno-ipa-icf -fno-partial-inlining)
  if(NOT CMAKE_CUDA_HOST_COMPILER MATCHES "clang[^/]*$")
    list(TRANSFORM apart PREPEND -Xcompiler= OUTPUT_VARIABLE for_nvcc)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:${for_nvcc}>")
  endif()
  # GCC gets its options in a file, since clang-tidy and clangd refuse those that they do not know.
  set(specs "${CMAKE_BINARY_DIR}/gpuexpect.specs")
  list(JOIN apart " " apart)
  file(CONFIGURE OUTPUT "${specs}" CONTENT "*cc1_options:\n+ ${apart}\n")
  set(clang "$<COMPILE_LANG_AND_ID:CXX,Clang>")
  target_compile_options(
    ${target}
    PRIVATE "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-specs=${specs};-Wno-unused-command-line-argument>"
            "$<${clang}:SHELL:-mllvm -enable-tail-merge=false>"
            "$<${clang}:SHELL:-mllvm -simplifycfg-hoist-common=false>"
            "$<${clang}:SHELL:-mllvm -simplifycfg-sink-common=false>")
  # So do gold, lld and mold if they are asked to. GNU ld does not know the option.
  get_target_property(asked ${target} LINK_OPTIONS)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  foreach(kind EXE SHARED MODULE)
    string(APPEND asked "${CMAKE_${kind}_LINKER_FLAGS}${CMAKE_${kind}_LINKER_FLAGS_${type}}")
  endforeach()
  if(asked MATCHES "--icf")
    target_link_options(${target} PRIVATE "$<HOST_LINK:LINKER:--icf=none>")
  endif()
endfunction()

# gpuexpect_name_device_lines(<target>)
#
# Compiles the target's kernels with line tables, so that samples can name their lines.
function(gpuexpect_name_device_lines target)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-lineinfo>")
endfunction()

# gpuexpect_add_test(<name> SOURCES <file>... [LIBRARIES <target>...] [BASELINES <dir>]
#                    [TEST_PREFIX <text>] [RACES [KNOWN_RACES <file>]]
#                    [SHARE_GPU [EXCEPT <regular expression>...]])
#
# Builds a test program and gives each of its tests to ctest, with the label "gpu". No two of them
# run on one GPU at once, except that with SHARE_GPU, which is for tests that judge no timing, a few
# do. Those whose names match EXCEPT still get it to themselves. A main() among the sources replaces gpuexpect's.
# BASELINES defaults to baselines/ beside the calling CMakeLists.txt. TEST_PREFIX goes before
# the names in ctest, for sources that are built into two programs. With RACES, ctest also runs each
# test under `gpuexpect races`, with "Races." before its name and the label "races".
function(gpuexpect_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "RACES;SHARE_GPU" "BASELINES;KNOWN_RACES;TEST_PREFIX"
                        "SOURCES;LIBRARIES;EXCEPT")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "gpuexpect_add_test(${name}): unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_SOURCES)
    message(FATAL_ERROR "gpuexpect_add_test(${name}): SOURCES is missing")
  endif()
  if(NOT TARGET GTest::gmock)
    message(FATAL_ERROR "gpuexpect_add_test(${name}) needs GoogleTest 1.12 or later, with gMock. "
                        "Install it, or add your own copy before gpuexpect")
  endif()
  if(arg_KNOWN_RACES AND NOT arg_RACES)
    message(FATAL_ERROR "gpuexpect_add_test(${name}): KNOWN_RACES needs RACES")
  endif()
  if(arg_EXCEPT AND NOT arg_SHARE_GPU)
    message(FATAL_ERROR "gpuexpect_add_test(${name}): EXCEPT needs SHARE_GPU")
  endif()
  if(NOT arg_BASELINES)
    set(arg_BASELINES baselines)
  endif()
  cmake_path(ABSOLUTE_PATH arg_BASELINES NORMALIZE)

  # A source file rather than a definition: nvcc splits definitions at commas.
  _gpuexpect_source_for(folders "${CMAKE_CURRENT_BINARY_DIR}/${name}_folders")
  file(CONFIGURE OUTPUT "${folders}" @ONLY CONTENT [=[
#include <gpuexpect/detail/folders.h>
[[maybe_unused]] static const bool kFoldersSet = gpuexpect::detail::SetTestFolders(
    R"path(@arg_BASELINES@)path", R"path(@CMAKE_BINARY_DIR@/gpuexpect-candidates)path",
    R"path(@CMAKE_SOURCE_DIR@)path");
]=])

  add_executable(${name} ${arg_SOURCES} "${folders}")
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} gpuexpect::main)

  _gpuexpect_add_lines(${name})

  include(GoogleTest)
  gtest_discover_tests(
    ${name}
    DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60
    TEST_PREFIX "${arg_TEST_PREFIX}"
    NO_PRETTY_VALUES
    TEST_LIST ${name}_TESTS
    PROPERTIES LABELS gpu)

  set(script "${CMAKE_CURRENT_BINARY_DIR}/${name}_prepare.cmake")
  set(alone ".")
  if(arg_SHARE_GPU)
    list(PREPEND arg_EXCEPT "^$")
    list(JOIN arg_EXCEPT "|" alone)
  endif()
  _gpuexpect_register(${name} "[==[${alone}]==] \${${name}_TESTS}"
                      "$<TARGET_FILE:${name}>\n${arg_BASELINES}\n\n${CMAKE_CURRENT_BINARY_DIR}\n"
                      "${script}")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${script}")
  if(arg_RACES)
    _gpuexpect_name_functions(${name})
    _gpuexpect_add_race_tests(${name} "${arg_TEST_PREFIX}" "${arg_KNOWN_RACES}")
  endif()
endfunction()

function(_gpuexpect_add_race_tests name prefix known)
  if(known)
    cmake_path(ABSOLUTE_PATH known NORMALIZE)
    set(known "--known [==[${known}]==]")
  endif()
  get_property(has_many_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}_races")
  set(chosen "${CMAKE_BUILD_TYPE}")
  if(has_many_configurations)
    set(chosen "\${CTEST_CONFIGURATION_TYPE}")
  endif()
  file(GENERATE OUTPUT "${stem}.for$<CONFIG>.cmake" CONTENT "
gpuexpect_add_race_tests([==[$<TARGET_FILE:gpuexpect::cli>]==] [==[$<TARGET_FILE:${name}>]==]
                         [==[Races.${prefix}]==] ${known})
")
  file(CONFIGURE OUTPUT "${stem}.cmake" @ONLY CONTENT "include(\"@stem@.for@chosen@.cmake\")\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${stem}.cmake")
  if(TARGET gpuexpect_cli)
    add_dependencies(${name} gpuexpect_cli)
  endif()
endfunction()

# gpuexpect_add_check(<name> COMMAND <program> [<argument>...] [HOLD <range> [SKIP <count>]]
#                     [BASELINE <file>] [CHECK <option of `gpuexpect check`>...])
#
# A ctest test that records any program and checks each of its traces. The program may be a target.
# It is labelled, skipped and given a GPU as the tests of gpuexpect_add_test are.
function(gpuexpect_add_check name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HOLD;SKIP;BASELINE" "COMMAND;CHECK")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "gpuexpect_add_check(${name}): unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_COMMAND OR NOT (arg_CHECK OR arg_BASELINE))
    message(FATAL_ERROR "gpuexpect_add_check(${name}): give COMMAND, and CHECK or BASELINE")
  endif()
  list(POP_FRONT arg_COMMAND program)
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  set(users "")
  if(arg_BASELINE)
    cmake_path(ABSOLUTE_PATH arg_BASELINE NORMALIZE)
    cmake_path(GET arg_BASELINE PARENT_PATH folder)
    cmake_path(GET arg_BASELINE FILENAME file)
    set(users "\n${folder}\n${file}\n")
  endif()
  foreach(option HOLD SKIP BASELINE)
    string(TOLOWER "--${option}" flag)
    if(DEFINED arg_${option})
      list(APPEND arg_CHECK "${flag}" "${arg_${option}}")
    endif()
  endforeach()

  string(REGEX REPLACE "[^A-Za-z0-9_.]" "-" stem "${name}")
  add_test(NAME "${name}"
           COMMAND gpuexpect::cli test -o "${CMAKE_BINARY_DIR}/gpuexpect-recordings/${stem}.json"
                   --candidates "${CMAKE_BINARY_DIR}/gpuexpect-candidates" "${CMAKE_SOURCE_DIR}"
                   ${arg_CHECK} -- "${program}" ${arg_COMMAND})
  set_tests_properties("${name}" PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
  # ctest reads a folder's include files before its tests, and its subfolders after them.
  set(later "${CMAKE_CURRENT_BINARY_DIR}/${stem}_prepare")
  _gpuexpect_register("${stem}" ". [==[${name}]==]" "${users}" "${later}/gpuexpect.cmake")
  file(CONFIGURE OUTPUT "${later}/CMakeLists.txt" @ONLY CONTENT
       "set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES [==[@later@/gpuexpect.cmake]==])\n")
  add_subdirectory("${later}" "${later}/build")
endfunction()

# Sets `result` to `stem` with the extension of a language that the project has enabled.
function(_gpuexpect_source_for result stem)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if("CXX" IN_LIST languages)
    set(${result} "${stem}.cpp" PARENT_SCOPE)
  else()
    set(${result} "${stem}.cu" PARENT_SCOPE)
  endif()
endfunction()

# Writes the `script` with which ctest prepares its tests. `tests` is CMake code, for the arguments
# of gpuexpect_prepare_tests. `users` is what `gpuexpect orphans` and `gpuexpect compare` read.
function(_gpuexpect_register name tests users script)
  get_property(set_up GLOBAL PROPERTY GPUEXPECT_BUILD_FOLDER_SET_UP)
  if(NOT set_up)
    set_property(GLOBAL PROPERTY GPUEXPECT_BUILD_FOLDER_SET_UP ON)
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gpuexpect_in_ctest.cmake"
                   "${CMAKE_BINARY_DIR}" COPYONLY)
    # A program that is gone from the project must not keep its baselines alive.
    file(REMOVE_RECURSE "${CMAKE_BINARY_DIR}/gpuexpect-programs")
  endif()
  if(users)
    file(GENERATE OUTPUT "${CMAKE_BINARY_DIR}/gpuexpect-programs/${name}.for$<CONFIG>"
         CONTENT "${users}")
  endif()

  file(CONFIGURE OUTPUT "${script}" @ONLY CONTENT [=[
include([==[@CMAKE_BINARY_DIR@/gpuexpect_in_ctest.cmake]==])
gpuexpect_prepare_tests(@tests@)
]=])
endfunction()
