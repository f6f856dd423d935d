include_guard(GLOBAL)
# The project that includes this may ask for older policies.
cmake_policy(VERSION 3.25)

# gpuexpect_audit(<target> [KNOWN <file>] [RULES <rule>...])
#
# Fails each test of a GoogleTest program in which the code under test makes a CUDA call that breaks
# a rule, unless that finding is in the file. KNOWN defaults to known_findings.json beside the calling
# CMakeLists.txt, and RULES to all of them.
function(gpuexpect_audit target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "KNOWN" "RULES")
  set(call "gpuexpect_audit(${target})")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "${call}: after the target it takes KNOWN <file> and RULES <rule>...")
  endif()
  if(TARGET ${target})
    get_target_property(type ${target} TYPE)
  endif()
  if(NOT type STREQUAL "EXECUTABLE")
    message(FATAL_ERROR "${call}: that is not a program. Call this after add_executable")
  endif()
  set(rules wait default-stream pageable-copy leak)
  foreach(rule IN LISTS arg_RULES)
    if(NOT rule IN_LIST rules)
      list(JOIN rules ", " rules)
      message(FATAL_ERROR "${call}: \"${rule}\" is not a rule; those are ${rules}")
    endif()
  endforeach()
  if(NOT arg_RULES)
    set(arg_RULES ${rules})
  endif()
  if(NOT arg_KNOWN)
    set(arg_KNOWN known_findings.json)
  endif()
  cmake_path(ABSOLUTE_PATH arg_KNOWN NORMALIZE)
  set_target_properties(${target} PROPERTIES GPUEXPECT_KNOWN "${arg_KNOWN}"
                                             GPUEXPECT_RULES "${arg_RULES}")

  # Only at the end is it known what the program links, and which others share its file.
  get_property(earlier GLOBAL PROPERTY GPUEXPECT_AUDITED)
  if(NOT earlier)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _gpuexpect_set_up_audits)
  endif()
  set_property(GLOBAL APPEND PROPERTY GPUEXPECT_AUDITED ${target})
endfunction()

function(_gpuexpect_set_up_audits)
  get_property(programs GLOBAL PROPERTY GPUEXPECT_AUDITED)
  list(REMOVE_DUPLICATES programs)
  _gpuexpect_built_with(targets ${programs})
  foreach(target IN LISTS targets)
    gpuexpect_name_lines(${target})
    # Results are merged only if they come from the same code.
    target_link_options(${target} PRIVATE "$<HOST_LINK:LINKER:--build-id>")
  endforeach()
  foreach(program IN LISTS programs)
    _gpuexpect_add_listener(${program} ${programs})
  endforeach()
endfunction()

# Sets `result` to the targets given and the libraries of this build that they link, at any depth.
function(_gpuexpect_built_with result)
  set(pending ${ARGN})
  set(seen "")
  set(compiled "")
  while(NOT pending STREQUAL "")
    list(POP_FRONT pending target)
    if(NOT TARGET ${target} OR target MATCHES "^(gpuexpect::|GTest::|g(test|mock)(_main)?$)")
      continue()
    endif()
    get_property(aliased TARGET ${target} PROPERTY ALIASED_TARGET)
    if(aliased)
      set(target ${aliased})
    endif()
    if(target IN_LIST seen)
      continue()
    endif()
    list(APPEND seen ${target})
    foreach(property IMPORTED TYPE LINK_LIBRARIES INTERFACE_LINK_LIBRARIES SOURCES)
      get_property(its_${property} TARGET ${target} PROPERTY ${property})
    endforeach()
    if(NOT its_IMPORTED AND its_TYPE MATCHES "^(EXECUTABLE|(STATIC|SHARED|OBJECT)_LIBRARY)$")
      list(APPEND compiled ${target})
    endif()
    # A name may stand inside a generator expression.
    string(REGEX MATCHALL "TARGET_OBJECTS:[^>]+" objects "${its_SOURCES}")
    string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" names
                 "${its_LINK_LIBRARIES};${its_INTERFACE_LINK_LIBRARIES};${objects}")
    list(APPEND pending ${names})
  endwhile()
  set(${result} ${compiled} PARENT_SCOPE)
endfunction()

# The other arguments are all the audited programs.
function(_gpuexpect_add_listener program)
  get_target_property(known ${program} GPUEXPECT_KNOWN)
  get_target_property(rules ${program} GPUEXPECT_RULES)
  set(sharers "")
  foreach(other IN LISTS ARGN)
    get_target_property(its_known ${other} GPUEXPECT_KNOWN)
    if(its_known STREQUAL known)
      list(APPEND sharers ${other})
    endif()
  endforeach()

  get_property(sources GLOBAL PROPERTY GPUEXPECT_SOURCES)
  get_target_property(folder ${program} BINARY_DIR)
  _gpuexpect_source_for(listener "${folder}/${program}_audit")
  file(CONFIGURE OUTPUT "${listener}" @ONLY CONTENT [=[
#include "@sources@/gtest/audit_listener.h"
#include "@sources@/gtest/audit_new.h"
static const bool kAudited = gpuexpect::detail::InstallAudit(
    {"@program@", "@sharers@", "@rules@", R"path(@known@)path",
     R"path(@CMAKE_BINARY_DIR@/gpuexpect-audit)path"});
]=])
  target_sources(${program} PRIVATE "${listener}")
  # The program's own choice of warnings is not for this file.
  set_source_files_properties("${listener}" TARGET_DIRECTORY ${program} PROPERTIES COMPILE_OPTIONS -w)
  # target_link_libraries would refuse a program whose own call has no PRIVATE or PUBLIC.
  set_property(TARGET ${program} APPEND PROPERTY LINK_LIBRARIES gpuexpect_audit_libraries)
endfunction()
