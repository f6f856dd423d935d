#pragma once

#include <string>
#include <vector>

#include "capture/held_run.h"

namespace gpuexpect::detail {

std::string DeadlockText(const Pass& pass, const std::vector<Standing>& threads);

// For HoldPlan::on_deadlock. A thread cannot be taken out of a CUDA call or a lock, so this prints
// where each stands and ends the process with status 2.
[[noreturn]] void EndDeadlockedProcess(const Pass& pass, const std::vector<Standing>& threads);

// In place of the standard error, which a test runner may have redirected.
void ReportDeadlockTo(int descriptor);

}  // namespace gpuexpect::detail
