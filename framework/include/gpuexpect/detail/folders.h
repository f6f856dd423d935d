#pragma once

namespace gpuexpect::detail {

// Called at start-up by the source file that gpuexpect_add_test generates. Returns true.
bool SetTestFolders(const char* baselines, const char* candidates,
                    const char* project = "") noexcept;

// Numbers the running test's baselines anew, as if it had just started.
void ForgetBaselineUses();

}  // namespace gpuexpect::detail
