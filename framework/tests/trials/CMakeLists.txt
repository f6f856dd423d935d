add_library(trial_workloads STATIC library_workloads.cu trial_workloads.cu)
target_link_libraries(trial_workloads PUBLIC test_support workloads CUDA::cublas CUDA::cufft)
gpuexpect_name_lines(trial_workloads)

# Run by scripts/measure-verdicts, which gives it its baselines, and not by ctest.
add_executable(verdict_trials verdict_trials.cpp)
target_link_libraries(verdict_trials PRIVATE trial_workloads gpuexpect::main)
gpuexpect_name_lines(verdict_trials)

add_executable(step_trials step_trials.cpp)
target_link_libraries(step_trials PRIVATE trial_workloads)
gpuexpect_name_lines(step_trials)

