find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE .)

# What nearly every test includes, compiled once.
function(precompile_test_headers target)
  target_precompile_headers(${target} PRIVATE <gmock/gmock.h> <filesystem> <fstream> <map> <random>
                            <regex> <set> <thread> ${ARGN})
endfunction()

# Compiles a few sources at a time, so two of them cannot give two things one name. CMake leaves out
# those that have options of their own.
function(compile_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 8)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  endif()
  target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>")
endfunction()

add_library(handwritten_traces STATIC support/program.cpp)
target_include_directories(handwritten_traces PUBLIC ../src)
target_link_libraries(handwritten_traces PUBLIC test_support gpuexpect::main)
target_compile_options(handwritten_traces PUBLIC -O0)

add_library(planted_waits STATIC support/planted_waits.cpp)
target_link_libraries(planted_waits PUBLIC test_support)

add_library(planted_races STATIC support/planted_races.cpp)
target_include_directories(planted_races PUBLIC ../src)
target_link_libraries(planted_races PUBLIC test_support gpuexpect::core)

add_subdirectory(fuzz)
add_subdirectory(unit)
if(GPUEXPECT_CAPTURE)
  add_subdirectory(capture)
endif()
if(GPUEXPECT_GPU_TESTS)
  add_subdirectory(audit)
  add_subdirectory(docs)
  add_subdirectory(trials)
  add_subdirectory(gpu)
  if(TARGET gpuexpect_preload)
    add_subdirectory(races)
  endif()
endif()
