cmake_minimum_required(VERSION 3.25)
project(
  gpuexpect
  VERSION 0.1.0
  DESCRIPTION "GoogleTest-style tests for GPU performance regressions"
  LANGUAGES CXX)

option(GPUEXPECT_DEVELOPER "Build the tests and suites, with warnings on" ${PROJECT_IS_TOP_LEVEL})

option(GPUEXPECT_CAPTURE "Record on a GPU, which needs the CUDA Toolkit" ON)
set(GPUEXPECT_SANITIZE "" CACHE STRING "What to give -fsanitize=, such as address,undefined")

if(GPUEXPECT_CAPTURE)
  find_package(CUDAToolkit 12.4)
  if(NOT CUDAToolkit_FOUND)
    message(WARNING "No CUDA Toolkit 12.4 or later was found, so this gpuexpect reads traces but "
                    "cannot record. Set GPUEXPECT_CAPTURE=OFF if that is what you want.")
    set(GPUEXPECT_CAPTURE OFF)
  endif()
endif()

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

if(GPUEXPECT_SANITIZE)
  add_compile_options(-fsanitize=${GPUEXPECT_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${GPUEXPECT_SANITIZE})
endif()

# nvcc takes no sanitizer, and what it builds needs a GPU anyway.
if(GPUEXPECT_DEVELOPER AND GPUEXPECT_CAPTURE AND NOT GPUEXPECT_SANITIZE)
  set(GPUEXPECT_GPU_TESTS ON)
  # Machine code for Hopper, and PTX that the driver compiles for any other GPU.
  set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING "GPUs to compile for")
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
endif()

if(GPUEXPECT_DEVELOPER)
  enable_testing()
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wconversion>"
    # Clang warns of what libstdc++ 12's own stable_sort calls, and of Google Benchmark's __COUNTER__.
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations;-Wno-c2y-extensions;-Wno-unknown-warning-option>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
endif()

add_subdirectory(framework)

if(GPUEXPECT_GPU_TESTS)
  add_subdirectory(kernels_under_test)
  add_subdirectory(suites)
endif()
if(GPUEXPECT_DEVELOPER)
  add_subdirectory(framework/tests)
  add_subdirectory(framework/benchmarks)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
