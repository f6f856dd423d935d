add_library(no_debug_library SHARED no_debug_library.cpp)
target_link_libraries(no_debug_library PRIVATE test_support CUDA::cudart_static CUDA::nvtx3)
target_link_options(no_debug_library PRIVATE -s)

set(in_both_modes
    async_calls_test.cu
    graphs_test.cu
    hold_test.cu
    lost_overlap_test.cu
    memory_test.cu
    missing_waits_test.cu
    ordering_test.cu
    promises_test.cu
    recording_test.cu
    thrust_waits_test.cu
    waiting_calls_test.cu)
set(timed "LostOverlap\\." "Regression\\." "Recorded\\.Timing" "TimingVerdicts\\." "Programs\\." LostPriority
          "CodeReasons\\." AgreeWithTheGpu NotChargedForItsWait "Recorded\\.SelectorsApply"
          "Recorded\\.OptionsSet")
set(libraries test_support no_debug_library CUDA::cublas)

gpuexpect_add_test(gpu_tests SOURCES ${in_both_modes} code_reasons_test.cu launches_test.cu
                           regressions_test.cpp resources_test.cu structure_test.cu timing_verdicts_test.cu
                   LIBRARIES ${libraries} workloads kernel_workloads SHARE_GPU EXCEPT ${timed})
target_include_directories(gpu_tests PRIVATE ../../src)
set_property(
  SOURCE timing_verdicts_test.cu
  PROPERTY COMPILE_DEFINITIONS GPU_HOG="$<TARGET_FILE:gpu_hog>"
           GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
           SUITE_BENCHMARKS="$<TARGET_FILE:suite_benchmarks>")
set_property(SOURCE code_reasons_test.cu PROPERTY COMPILE_OPTIONS -lineinfo)
add_dependencies(gpu_tests gpu_hog gpuexpect_cli suite_benchmarks)

add_executable(gpu_hog gpu_hog.cu)
target_link_libraries(gpu_hog PRIVATE test_support)

gpuexpect_add_test(gpu_tests_per_thread SOURCES ${in_both_modes}
                   LIBRARIES ${libraries} workloads_per_thread TEST_PREFIX PerThread.
                   SHARE_GPU EXCEPT ${timed})

gpuexpect_add_test(fresh_process_tests SOURCES fresh_process_test.cu other_module.cu
                   LIBRARIES test_support workloads CUDA::cupti SHARE_GPU EXCEPT "Cold\\.")

gpuexpect_add_test(random_program_tests SOURCES random_programs_test.cu
                   LIBRARIES test_support workloads SHARE_GPU)
target_include_directories(random_program_tests PRIVATE ../../src)

gpuexpect_add_test(hidden_wait_tests SOURCES hidden_waits_test.cu newer_cuda_test.cu
                                            some_runs_test.cu
                   LIBRARIES test_support planted_waits workloads SHARE_GPU)

gpuexpect_add_test(dynamic_parallelism_tests SOURCES dynamic_parallelism_test.cu
                   LIBRARIES test_support SHARE_GPU)
target_include_directories(dynamic_parallelism_tests PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(dynamic_parallelism_tests PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

gpuexpect_add_test(sturdy_tests SOURCES cuda_rules_test.cu sturdy_test.cu
                   LIBRARIES test_support workloads SHARE_GPU EXCEPT AsTheTableSays Million)
target_include_directories(sturdy_tests PRIVATE ../../src)

add_executable(make_recordings make_recordings.cpp)
target_link_libraries(make_recordings PRIVATE gpuexpect::core workloads kernel_workloads)
gpuexpect_name_lines(make_recordings)

add_executable(plain_program plain_program.cpp)
target_link_libraries(plain_program PRIVATE workloads)
gpuexpect_name_lines(plain_program)

gpuexpect_add_test(record_tests SOURCES record_test.cpp LIBRARIES test_support
                   SHARE_GPU EXCEPT Baseline Overlaps SerialTwin EachStep OwnProfiler)
target_compile_options(record_tests PRIVATE -O0)
target_compile_definitions(
  record_tests
  PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
          PLAIN_PROGRAM="$<TARGET_FILE:plain_program>")
add_dependencies(record_tests gpuexpect_cli plain_program)

add_executable(kernels_program kernels_program.cpp)
target_link_libraries(kernels_program PRIVATE kernel_workloads)

# A program of its own, since asking for samples changes how the whole process starts.
gpuexpect_add_test(profile_tests SOURCES counters_test.cu sampling_test.cu
                   LIBRARIES test_support kernel_workloads workloads CUDA::cublas)
target_compile_definitions(profile_tests PRIVATE GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
                                                 KERNELS_PROGRAM="$<TARGET_FILE:kernels_program>")
set_property(SOURCE sampling_test.cu PROPERTY COMPILE_OPTIONS -lineinfo)
add_dependencies(profile_tests gpuexpect_cli kernels_program)

add_executable(compared_program compared_program.cpp)
target_link_libraries(compared_program PRIVATE trial_workloads gpuexpect::main)
gpuexpect_name_lines(compared_program)

gpuexpect_add_test(compare_tests SOURCES compare_test.cpp
                   LIBRARIES trial_workloads nlohmann_json::nlohmann_json)
target_compile_options(compare_tests PRIVATE -O0)
target_compile_definitions(compare_tests PRIVATE GPUEXPECT_COMMAND="$<TARGET_FILE:gpuexpect_cli>"
                                                 COMPARED_PROGRAM="$<TARGET_FILE:compared_program>")
add_dependencies(compare_tests gpuexpect_cli compared_program)
