include_guard(GLOBAL)

# Defines gpuexpect::gpuexpect and gpuexpect::main from the sources in `folder`. They are compiled in
# the user's project, because GoogleTest's objects differ from one version or build to the next.
function(gpuexpect_add_gtest_front folder)
  if(TARGET gpuexpect::gpuexpect)
    return()
  endif()
  set_property(GLOBAL PROPERTY GPUEXPECT_SOURCES "${folder}")
  set(sources baseline.cpp ci_output.cpp folders.cpp matchers.cpp skip.cpp turns.cpp)
  list(TRANSFORM sources PREPEND "${folder}/gtest/")
  add_library(gpuexpect_gtest STATIC EXCLUDE_FROM_ALL ${sources})
  target_include_directories(gpuexpect_gtest PRIVATE "${folder}")
  target_link_libraries(gpuexpect_gtest PUBLIC gpuexpect::core)
  target_link_options(gpuexpect_gtest INTERFACE
                      "$<HOST_LINK:LINKER:--undefined=gpuexpect_join_comparison>")
  # In a generator expression, so that a project with no GoogleTest can still use the core.
  target_link_libraries(gpuexpect_gtest PUBLIC "$<TARGET_NAME_IF_EXISTS:GTest::gmock>")

  add_library(gpuexpect_main STATIC EXCLUDE_FROM_ALL "${folder}/gtest/main.cpp")
  target_link_libraries(gpuexpect_main PUBLIC gpuexpect_gtest)
  set_target_properties(gpuexpect_gtest gpuexpect_main PROPERTIES POSITION_INDEPENDENT_CODE ON)
  add_library(gpuexpect::gpuexpect ALIAS gpuexpect_gtest)
  add_library(gpuexpect::main ALIAS gpuexpect_main)

  # For gpuexpect_audit: a program's folder may not see the imported core, but every folder sees this.
  add_library(gpuexpect_audit_libraries INTERFACE)
  target_link_libraries(gpuexpect_audit_libraries INTERFACE "$<LINK_ONLY:gpuexpect::core>"
                                                            ${CMAKE_DL_LIBS})
endfunction()
