cmake_minimum_required(VERSION 3.25)
project(
  gpuexpect
  VERSION 0.1.0
  DESCRIPTION "GoogleTest-style tests for GPU performance regressions"
  LANGUAGES CXX)

option(GPUEXPECT_DEVELOPER "Build the tests and suites, with warnings as errors"
       ${PROJECT_IS_TOP_LEVEL})

find_package(CUDAToolkit 12.4 REQUIRED)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

if(GPUEXPECT_DEVELOPER)
  # Machine code for Hopper, and PTX that the driver compiles for any other GPU.
  set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING "GPUs to compile for")
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
  enable_testing()
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wconversion>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
endif()

add_subdirectory(framework)

if(GPUEXPECT_DEVELOPER)
  add_subdirectory(kernels_under_test)
  add_subdirectory(suites)
  add_subdirectory(framework/tests)
endif()
