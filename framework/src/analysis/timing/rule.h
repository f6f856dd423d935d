// Every constant of the rule by which a baseline judges a time. docs/how-it-works.md has the rule.
#pragma once

#include <cstddef>

#include "trace/trace.h"

namespace gpuexpect::detail {

// A baseline is complete with this many processes, and a figure fails if it is over its limit in
// as many.
inline constexpr std::size_t kProcesses = 5;

// What happens in one run of this many is always looked for. A default recording has at least that
// many timed passes, so what is seen does not depend on how steady its times were.
inline constexpr std::size_t kRunsThatCount = 10;

// Tolerances, as shares of a figure.
inline constexpr double kGpuShare = 0.025;  // Half of the 5% that must be caught.
inline constexpr double kLinkShare = 0.1;
inline constexpr double kHostShare = 0.15;
// Of a slow run, and of a host time that is a trifle beside the wait for the GPU.
inline constexpr double kErraticShare = 0.5;
// By this share a time can lie beyond the range of fewer processes than kProcesses.
inline constexpr double kFewProcessesShare = 0.3;

// The least tolerances.
inline constexpr double kRatioAmount = 0.05;
// Two ticks of the GPU's timer, one at each end of a kernel.
inline constexpr double kTimerUs = 0.064;
inline constexpr double kLatencyUs = 1;  // Of one more cache miss, or of starting a copy.
inline constexpr double kTrifleOfGpuTime = 0.005;
inline constexpr double kHostJitterUs = 8;
inline constexpr double kSlowRunUs = 200;

// Two values differ clearly at this many times their tolerance, as when a figure has improved.
inline constexpr double kClearly = 2;

// Other code can depend on its CPU more than a launch does, as when the core's second thread is
// busy. It can slow down by the launch's factor to this power.
inline constexpr double kSensitivityOfOtherCode = 2;
// How many times slower a host or a link of unknown speed can be.
inline constexpr double kFarSlower = 3;
// Clocks differ that much between two GPUs of one model.
inline constexpr double kSlowerClock = 1.02;
// In a pipeline, it is the last chunk that another link exposes or hides.
inline constexpr double kMostOverlapOfALink = 0.15;

// This share of the passes can speak for a process, since disturbance only ever adds time.
inline constexpr double kTellingShare = 0.25;
// A launch on an idle GPU starts in 2 us, and after another process's turn in 0.7 to 2.4 ms.
inline constexpr Nanos kLongestStartAlone = 300'000;

}  // namespace gpuexpect::detail
