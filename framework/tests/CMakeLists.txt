find_package(nlohmann_json 3.11 REQUIRED)

add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE .)

add_subdirectory(unit)
if(GPUEXPECT_GPU_TESTS)
  add_subdirectory(gpu)
  add_subdirectory(gate)
endif()
