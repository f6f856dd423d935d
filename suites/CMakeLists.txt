set(sources library_steps_test.cpp pipeline_test.cu reduction_test.cpp stream_order_test.cpp)
set(baselines "${PROJECT_SOURCE_DIR}/baselines")

gpuexpect_add_test(suites SOURCES ${sources} LIBRARIES workloads BASELINES "${baselines}" RACES)

# Both default-stream modes share the baselines.
gpuexpect_add_test(suites_per_thread SOURCES ${sources} LIBRARIES workloads_per_thread
                   BASELINES "${baselines}" TEST_PREFIX PerThread.)

gpuexpect_add_test(kernel_suites SOURCES kernels_test.cpp LIBRARIES kernel_workloads
                   BASELINES "${baselines}" RACES)

add_executable(suite_benchmarks workloads_benchmark.cpp)
target_link_libraries(suite_benchmarks PRIVATE gpuexpect::benchmark benchmark::benchmark_main workloads)

# A program that knows nothing of gpuexpect.
add_executable(pipeline_app pipeline_app.cpp)
target_link_libraries(pipeline_app PRIVATE workloads)
gpuexpect_name_lines(pipeline_app)
gpuexpect_add_check(PipelineApp.StepsNeverWait COMMAND pipeline_app HOLD step SKIP 1 CHECK --async)
gpuexpect_add_check(PipelineApp.StepsOverlap COMMAND pipeline_app
                    CHECK --in step --min-overlap copies kernels:scale* 0.7)
