// What is said beside a time: the throughput that it stands for, and that it is not repeatable.
#pragma once

#include <string>
#include <string_view>

#include "verdict/measure.h"
#include "verdict/rates.h"

namespace gpuexpect::detail {

// "2874 GB/s (86% of the peak bandwidth), 718.5 GFLOP/s".
std::string RatePhrase(const Rate& rate);

// A sentence about `body`, such as "the body". `drift` is as DriftOf gives it.
std::string DriftWarning(std::string_view body, double drift);

// Both for one process, each line after a line break. Throws Error as RatesOf does.
std::string MeasuringLines(const Trace& trace, const Timing& timing);

}  // namespace gpuexpect::detail
