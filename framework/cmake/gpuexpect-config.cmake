include(CMakeFindDependencyMacro)
if(NOT TARGET GTest::gmock)
  find_dependency(GTest 1.12)
endif()
# Only what links gpuexpect::benchmark needs it.
if(NOT TARGET benchmark::benchmark)
  find_package(benchmark QUIET)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/gpuexpect-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/gpuexpect_add_test.cmake")
