#pragma once

namespace gpuexpect::detail {

// Called at start-up by the source file that gpuexpect_add_test generates. Returns true.
bool SetTestFolders(const char* baselines, const char* candidates) noexcept;

}  // namespace gpuexpect::detail
