// Signs in the timed passes of a wait that the held pass lacks. None of them is a verdict. They
// only say that it is worth holding further runs, where a wait shows for certain and with its line.
#pragma once

#include <cstddef>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// The positions among `timed` of the passes with more calls that may wait than `held` has:
// synchronises and the like, loads of modules, or queries.
std::vector<std::size_t> PassesWithMoreCallsThatWait(const Pass& held,
                                                     const std::vector<const Pass*>& timed);

// Whether the body's thread, in some of the passes, stays in host code for longer than usual and
// until GPU work has ended, as a spin on mapped memory does.
bool SometimesOutstaysTheGpu(const std::vector<const Pass*>& timed);

}  // namespace gpuexpect::detail
