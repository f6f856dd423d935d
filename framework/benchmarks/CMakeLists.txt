find_package(nlohmann_json 3.11 REQUIRED)

add_executable(analysis_benchmarks analysis_benchmark.cpp growth_benchmark.cpp import_benchmark.cpp)
target_include_directories(analysis_benchmarks PRIVATE ../src .)
target_link_libraries(analysis_benchmarks PRIVATE gpuexpect::core benchmark::benchmark_main
                                                  nlohmann_json::nlohmann_json)
target_compile_definitions(analysis_benchmarks PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

if(NOT GPUEXPECT_GPU_TESTS)
  return()
endif()

target_sources(analysis_benchmarks PRIVATE header_benchmark.cpp)
target_compile_definitions(analysis_benchmarks PRIVATE NVCC="${CMAKE_CUDA_COMPILER}")

# Shared, so that pytorch_launch_cost.py runs the very same loop.
add_library(launch_loop SHARED launch_loop.cu)
target_include_directories(launch_loop PUBLIC .)

add_executable(capture_benchmarks capture_benchmark.cpp bare_client.cpp hold_benchmark.cpp
                                  host_cost.cpp)
target_compile_definitions(
  capture_benchmarks PRIVATE LAUNCH_LOOP="$<TARGET_FILE:launch_loop>"
                             PYTORCH_SIDE="${CMAKE_CURRENT_SOURCE_DIR}/pytorch_launch_cost.py")
target_include_directories(capture_benchmarks PRIVATE ../src)
target_link_libraries(capture_benchmarks PRIVATE gpuexpect::benchmark launch_loop workloads
                                                 CUDA::cupti)
gpuexpect_name_lines(capture_benchmarks)
