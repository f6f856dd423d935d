find_package(OpenMP REQUIRED COMPONENTS CXX)
add_executable(racer racer.cu address_cases.cu byte_cases.cu host_cases.cu library_cases.cu
                     order_cases.cu process_cases.cpp thread_cases.cpp)
add_executable(sanitized_racer sanitized_racer.cu)
target_compile_options(sanitized_racer PRIVATE -Xcompiler=-fsanitize=address)
target_link_options(sanitized_racer PRIVATE -fsanitize=address)
add_executable(random_racer random_racer.cu)
target_link_libraries(racer PRIVATE test_support workloads CUDA::cublas CUDA::cufft OpenMP::OpenMP_CXX)
target_link_libraries(random_racer PRIVATE planted_races workloads)
gpuexpect_name_lines(racer)
gpuexpect_name_device_lines(racer)
gpuexpect_name_lines(random_racer)

gpuexpect_add_test(race_tests SOURCES races_test.cpp LIBRARIES planted_races SHARE_GPU)
target_compile_options(race_tests PRIVATE -O0)
target_compile_definitions(
  race_tests
  PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
          RACER="$<TARGET_FILE:racer>" RANDOM_RACER="$<TARGET_FILE:random_racer>"
          SANITIZED_RACER="$<TARGET_FILE:sanitized_racer>")
add_dependencies(race_tests gpuexpect_cli racer random_racer sanitized_racer)

# The parts of capture/access/ that run without a GPU. Linking the preloaded library has the same
# effect as preloading it.
add_custom_command(
  OUTPUT tensor_copies_90.cubin tensor_copies_100.cubin tensor_copies_120.cubin
  COMMAND sh -c [[for arch in 90 100 120; do "$0" -cubin -arch=sm_$arch "$1" -o tensor_copies_$arch.cubin || exit; done]]
          "${CUDAToolkit_NVCC_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/tensor_copies.cu"
  DEPENDS tensor_copies.cu
  VERBATIM)
add_executable(scripted_execs scripted_execs.cpp)
target_include_directories(scripted_execs PRIVATE ../../src)
target_link_libraries(scripted_execs PRIVATE gpuexpect::core)
add_executable(
  access_tests
  child_processes_test.cpp
  cuda_addresses_test.cpp
  host_watch_test.cpp
  instruction_test.cpp
  launch_bytes_test.cpp
  leak_suppressions_test.cpp
  node_matching_test.cpp
  transfers_test.cpp
  tensor_copies_90.cubin)
target_compile_definitions(
  access_tests
  PRIVATE CUBINS="${CMAKE_CURRENT_BINARY_DIR}" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
          GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
          SCRIPTED_EXECS="$<TARGET_FILE:scripted_execs>")
add_dependencies(access_tests gpuexpect_cli scripted_execs)
target_link_libraries(access_tests PRIVATE gpuexpect_preload handwritten_traces CUDA::toolkit)
_gpuexpect_add_lines(access_tests)
precompile_test_headers(access_tests)
include(GoogleTest)
gtest_discover_tests(access_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
