add_library(trial_workloads STATIC trial_workloads.cu)
target_link_libraries(trial_workloads PUBLIC test_support workloads)
gpuexpect_name_lines(trial_workloads)

# Run by scripts/measure-gate, which gives it its baselines, and not by ctest.
add_executable(gate_trials gate_trials.cpp)
target_link_libraries(gate_trials PRIVATE trial_workloads gpuexpect::main)
gpuexpect_name_lines(gate_trials)

