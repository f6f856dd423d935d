#pragma once

#include <string>

// With this option, capture_benchmarks is another side of a comparison: for each line of its input,
// it prints what the loop costs. `loop` is "launches" or "updates". `tracer` is "untraced", "bare",
// or "bare_off" for a bare client that has switched its tracing off again.
inline constexpr const char* kServeOption = "--serve-host-costs";
int ServeHostCosts(const std::string& loop, const std::string& tracer);
