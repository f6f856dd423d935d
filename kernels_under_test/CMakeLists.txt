foreach(library workloads workloads_per_thread)
  add_library(${library} STATIC blas_step.cpp chunked_pipeline.cu fork_join.cu producer_consumer.cu
                                reduction.cu thrust_step.cu)
  target_include_directories(${library} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${library} PUBLIC CUDA::cudart_static CUDA::nvtx3 PRIVATE CUDA::cublas)
  gpuexpect_name_lines(${library})
endforeach()

# Whatever links this one is built with the per-thread default stream too.
target_compile_options(
  workloads_per_thread PUBLIC "$<$<COMPILE_LANGUAGE:CUDA>:--default-stream=per-thread>"
                              "$<$<COMPILE_LANGUAGE:CXX>:-DCUDA_API_PER_THREAD_DEFAULT_STREAM>")

add_library(kernel_workloads STATIC sketch.cu transpose.cu)
target_include_directories(kernel_workloads PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(kernel_workloads PUBLIC CUDA::cudart_static CUDA::nvtx3)
gpuexpect_name_lines(kernel_workloads)
gpuexpect_name_device_lines(kernel_workloads)

# The baselines are of this compiler's code for these architectures, and another may do worse.
if(CUDAToolkit_VERSION MATCHES "^13\\.0\\." AND CMAKE_CUDA_ARCHITECTURES MATCHES "^(75-virtual;)?90-real$")
  gpuexpect_check_code(kernel_workloads)
  gpuexpect_check_code(workloads)
endif()
