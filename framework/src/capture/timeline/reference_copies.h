// Copies of gpuexpect's own, which are the same in every run. Their times say how fast the link
// between the host and the GPU is at that moment.
#pragma once

#include "trace/trace.h"

namespace gpuexpect::detail {

// Makes them from the calling thread and waits for them. The device must be idle. Makes none where
// no context has been held, or the GPU has no memory left.
void RunReferenceCopies();

// For an operation that ran during RunReferenceCopies.
bool IsReferenceCopy(const Op& op);

// Fills in what a pass of RunReferenceCopies shows.
void CalibrateLink(const Pass& reference, Conditions& conditions);

}  // namespace gpuexpect::detail
