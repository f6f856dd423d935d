// When to stop sampling.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Whether the timed passes so far give steady figures, each with at least that many samples. It may
// throw CannotJudge.
using SteadinessTest = std::function<bool(const Trace&, std::size_t least_samples)>;

// How many timed passes to add before asking again. Zero once the figures are steady, or more
// passes would cost too much or be of no use. `spent` is the time the timed passes have taken.
int MorePasses(const Trace& trace, std::chrono::nanoseconds spent, const SteadinessTest& is_steady);

}  // namespace gpuexpect::detail
