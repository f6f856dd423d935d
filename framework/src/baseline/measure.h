// The timed passes of one process, reduced to figures.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "baseline/baseline.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Where something comes from: one call for each call stack.
using Origins = std::vector<const Call*>;
void AddOrigin(Origins& origins, const Call& call);

// The smallest change that counts as real: a share of the figure, but no less than an amount.
struct Tolerance {
  double share = 0;
  double amount = 0;

  [[nodiscard]] double At(double value) const { return std::max(share * value, amount); }
};

// What judging a figure needs beyond the numbers that are stored.
struct FigureNotes {
  Tolerance tolerance;  // The default for this figure and this amount of work.
  Origins origins;
};

// Points into its trace.
struct Timing {
  Measurements measurements;               // No figures if the recording has no timed GPU work.
  std::map<FigureKey, FigureNotes> notes;  // For each figure.
  bool gpu_shared = false;                 // Another process was taking turns on the GPU.
  bool cpu_contended = false;              // Nearly every pass lost its CPU core for a while.
  // Of one pass: its kernel launches, and the host time of its other calls that do not wait.
  double launches = 0;
  double other_call_time_us = 0;
};

// Throws CannotJudge if the timed passes lost records or did different work.
Timing MeasureTiming(const Trace& trace);

// Without the ratios that are too low to fall by much more than their tolerance.
Measurements WorthStoring(const Timing& timing);

// Whether more passes would tell little more. Throws CannotJudge as MeasureTiming does.
bool IsSteady(const Trace& trace, std::size_t least_samples);

// The standard error of the figure's centre, from its passes alone.
double SamplingError(const Figure& figure);

}  // namespace gpuexpect::detail
