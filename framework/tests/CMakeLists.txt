find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE .)

add_library(handwritten_traces STATIC support/program.cpp)
target_include_directories(handwritten_traces PUBLIC ../src)
target_link_libraries(handwritten_traces PUBLIC test_support gpuexpect::main)
target_compile_options(handwritten_traces PUBLIC -O0)

add_library(planted_waits STATIC support/planted_waits.cpp)
target_link_libraries(planted_waits PUBLIC test_support)

add_subdirectory(fuzz)
add_subdirectory(unit)
if(GPUEXPECT_CAPTURE)
  add_subdirectory(capture)
endif()
if(GPUEXPECT_GPU_TESTS)
  add_subdirectory(docs)
  add_subdirectory(trials)
  add_subdirectory(gpu)
endif()
