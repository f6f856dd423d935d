// A kernel of gpuexpect's own, which is the same in every run. What it costs to launch, how soon it
// starts and how long it takes say how fast the machine is at that moment.
#pragma once

#include "trace/trace.h"

namespace gpuexpect::detail {

inline constexpr const char* kOwnKernelPrefix = "gpuexpect_";
inline constexpr const char* kReferenceKernel = "gpuexpect_reference";

// Launches it a few times from the calling thread and waits for it. The device must be idle.
// Launches nothing where no context has been held, or the driver may not compile PTX.
void RunReferenceKernel();

// Fills in what a pass of RunReferenceCopies and RunReferenceKernel shows. That includes the clock
// rate just before the body, if the rate during it is not known.
void Calibrate(const Pass& reference, Conditions& conditions);

}  // namespace gpuexpect::detail
