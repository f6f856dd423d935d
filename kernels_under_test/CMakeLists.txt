add_library(workloads STATIC blas_step.cpp chunked_pipeline.cu fork_join.cu producer_consumer.cu
                             reduction.cu thrust_step.cu)
target_include_directories(workloads PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(workloads PUBLIC CUDA::cudart_static CUDA::nvtx3 PRIVATE CUDA::cublas)
gpuexpect_name_lines(workloads)
