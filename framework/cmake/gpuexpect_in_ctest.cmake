# Read by ctest, not by CMake: the machine that runs the tests need not be the one that built them.
cmake_policy(VERSION 3.25)

# Sets `result` to the slots of a whole GPU in ctest's resource file, or to 0 if it has no "gpus".
function(gpuexpect_slots_per_gpu result)
  # ctest tells its scripts nothing of its own options.
  set(spec_file "${CTEST_RESOURCE_SPEC_FILE}")
  file(STRINGS /proc/self/cmdline arguments ENCODING UTF-8)
  if(arguments MATCHES "--resource-spec-file[;=]([^;]+)")
    set(spec_file "${CMAKE_MATCH_1}")
  endif()
  set(spec "{}")
  if(EXISTS "${spec_file}")
    file(READ "${spec_file}" spec)
  endif()

  string(JSON gpu ERROR_VARIABLE no_gpu GET "${spec}" local 0 gpus 0)
  string(JSON slots ERROR_VARIABLE no_slots GET "${gpu}" slots)
  if(no_gpu)
    set(slots 0)
  elseif(no_slots)
    set(slots 1)
  endif()
  set(${result} ${slots} PARENT_SCOPE)
endfunction()

# gpuexpect_prepare_tests(<regular expression> <test>...)
#
# Gives a GPU to itself to each test whose name matches, and a share of one to each other. Under
# GPUEXPECT_REPORTS, each gets an XML file of its own.
function(gpuexpect_prepare_tests alone)
  gpuexpect_slots_per_gpu(slots)
  # The driver gives each process the GPU for a few milliseconds in turn, so more would only wait.
  set(shares gpu gpu-2 gpu-3 gpu-4 gpu-5 gpu-6)
  list(LENGTH shares share_count)
  foreach(test IN LISTS ARGN)
    set(locks ${shares})
    set(its_slots ${slots})
    if(NOT test MATCHES "${alone}")
      list(POP_FRONT shares locks)
      list(APPEND shares ${locks})
      math(EXPR its_slots "(${slots} + ${share_count} - 1) / ${share_count}")
    endif()
    set(environment "")
    if(slots)
      set_tests_properties("${test}" PROPERTIES RESOURCE_GROUPS "gpus:${its_slots}")
      list(APPEND environment GPUEXPECT_USE_CTEST_GPU=set:1)
    else()
      # ctest would ignore a resource group, and run them all at once.
      set_tests_properties("${test}" PROPERTIES RESOURCE_LOCK "${locks}")
    endif()
    if(NOT "$ENV{GPUEXPECT_REPORTS}" STREQUAL "")
      string(REGEX REPLACE "[^A-Za-z0-9_.]" "-" file "${test}")
      list(APPEND environment "GTEST_OUTPUT=set:xml:$ENV{GPUEXPECT_REPORTS}/${file}.xml")
    endif()
    set_tests_properties("${test}" PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
  endforeach()
endfunction()

# gpuexpect_add_race_tests(<gpuexpect> <program> <prefix> [<option of `gpuexpect races`>...])
#
# CMake's own discovery would count each as skipped, since the other expectations in it are.
function(gpuexpect_add_race_tests command program prefix)
  if(NOT EXISTS "${program}")
    return()  # Its ordinary tests say so.
  endif()
  execute_process(COMMAND "${program}" --gtest_list_tests OUTPUT_VARIABLE listing
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE " +#[^\n]*" "" listing "${listing}")
  string(REGEX MATCHALL "[^\n]+" lines "${listing}")
  foreach(line IN LISTS lines)
    if(line MATCHES "^[^ ]+\\.$")
      set(suite "${line}")
    elseif(line MATCHES "^  ([^ ]+)$")
      set(test "${suite}${CMAKE_MATCH_1}")
      add_test("${prefix}${test}" "${command}" races --skip-if-idle ${ARGN} -- "${program}"
               "--gtest_filter=${test}")
      set_tests_properties("${prefix}${test}" PROPERTIES LABELS races SKIP_RETURN_CODE 77)
      if(test MATCHES "(^|[./])DISABLED_")
        set_tests_properties("${prefix}${test}" PROPERTIES DISABLED ON)
      endif()
      gpuexpect_prepare_tests(. "${prefix}${test}")
    endif()
  endforeach()
endfunction()
