# A project outside the checkout, as scripts/check-adoption builds it in several ways.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX CUDA)
enable_testing()

if(OWN_GOOGLETEST)
  set(INSTALL_GTEST OFF)
  add_subdirectory("${OWN_GOOGLETEST}" googletest EXCLUDE_FROM_ALL)
  set(own_main own_main.cpp)
endif()

# Before gpuexpect is found, so that this folder does not see its imported targets.
if(NOT WITH_CATCH2)
  add_subdirectory(existing)
endif()

if(GPUEXPECT_GIT)
  include(FetchContent)
  FetchContent_Declare(gpuexpect GIT_REPOSITORY "${GPUEXPECT_GIT}" GIT_TAG "${GPUEXPECT_TAG}")
  FetchContent_MakeAvailable(gpuexpect)
else()
  find_package(gpuexpect REQUIRED)
endif()

add_library(scale STATIC scale.cu)
gpuexpect_name_lines(scale)

if(WITH_CATCH2)
  find_package(Catch2 REQUIRED)
  add_executable(scale_tests catch2_test.cpp)
  target_link_libraries(scale_tests PRIVATE scale gpuexpect::core Catch2::Catch2WithMain)
  add_test(NAME scale_tests COMMAND scale_tests)
else()
  gpuexpect_add_test(scale_tests SOURCES scale_test.cu ${own_main} LIBRARIES scale)

  gpuexpect_check_code(scale)

  gpuexpect_audit(plain_tests RULES wait leak)
  add_test(NAME plain_tests COMMAND plain_tests)
  set_tests_properties(plain_tests PROPERTIES PASS_REGULAR_EXPRESSION "0 new findings|not audited"
                                              FAIL_REGULAR_EXPRESSION FAILED)
endif()

add_executable(scale_app scale_app.cpp)
target_link_libraries(scale_app PRIVATE scale)
gpuexpect_add_check(App.NeverWaits COMMAND scale_app CHECK --async)
