set(sources library_steps_test.cpp pipeline_test.cu reduction_test.cpp stream_order_test.cpp)
set(baselines "${PROJECT_SOURCE_DIR}/baselines")

gpuexpect_add_test(suites SOURCES ${sources} LIBRARIES workloads BASELINES "${baselines}")

# Both default-stream modes share the baselines.
gpuexpect_add_test(suites_per_thread SOURCES ${sources} LIBRARIES workloads_per_thread
                   BASELINES "${baselines}" TEST_PREFIX PerThread.)

add_executable(suite_benchmarks workloads_benchmark.cpp)
target_link_libraries(suite_benchmarks PRIVATE gpuexpect::benchmark benchmark::benchmark_main workloads)
