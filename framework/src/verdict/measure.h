// The timed passes of one process, reduced to figures.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trace/trace.h"
#include "verdict/verdict.h"

namespace gpuexpect::detail {

// Points into its trace.
struct Timing {
  Measurements measurements;  // No figures if the recording has no timed GPU work.
  std::map<FigureKey, Origins> origins;
  std::map<FigureKey, std::vector<double>> samples;  // In the order of the passes.
  std::optional<std::string> why_disturbed;          // Then it is neither judged nor stored.
  bool cpu_contended = false;                        // Nearly every pass lost its CPU core.
  std::string slow_part;  // What most of a slow run's extra time is in, if there is one such part.
};

// Throws CannotJudge if the timed passes lost records.
Timing MeasureTiming(const Trace& trace);

// Without the ratios that are too low to fall by much more than their tolerance, and without the
// times of call sites, but for those named.
Measurements WorthStoring(const Timing& timing, const std::set<std::string>& sites = {});

// Whether more passes would tell little more. Throws CannotJudge as MeasureTiming does.
bool IsSteady(const Trace& trace, std::size_t least_samples);

}  // namespace gpuexpect::detail
