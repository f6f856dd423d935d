add_library(no_debug_library SHARED no_debug_library.cpp)
target_link_libraries(no_debug_library PRIVATE test_support CUDA::cudart_static)
target_link_options(no_debug_library PRIVATE -s)

set(in_both_modes async_calls_test.cu hold_test.cu ordering_test.cu recording_test.cu
                  thrust_waits_test.cu waiting_calls_test.cu)
set(libraries test_support workloads no_debug_library CUDA::cublas)

gpuexpect_add_test(gpu_tests SOURCES ${in_both_modes} regressions_test.cpp LIBRARIES ${libraries})

gpuexpect_add_test(gpu_tests_per_thread SOURCES ${in_both_modes} LIBRARIES ${libraries}
                   TEST_PREFIX PerThread.)
target_compile_options(gpu_tests_per_thread
                       PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--default-stream=per-thread>")

gpuexpect_add_test(fresh_process_tests SOURCES fresh_process_test.cu other_module.cu
                   LIBRARIES test_support workloads CUDA::cupti)

add_executable(make_recordings make_recordings.cpp)
target_link_libraries(make_recordings PRIVATE gpuexpect::core workloads)
gpuexpect_name_lines(make_recordings)
