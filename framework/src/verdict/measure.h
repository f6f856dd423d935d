// The timed passes of one process, reduced to figures.
#pragma once

#include <map>
#include <optional>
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
  // How long the GPU has served other processes at a time, if it is shared.
  std::optional<double> others_turn_us;
  bool throttled = false;      // In nearly every pass, the GPU's clock had not recovered.
  bool cpu_contended = false;  // Nearly every pass lost its CPU core for a while.
  double other_call_time_us =
      0;  // In one pass, of the calls that neither wait nor launch a kernel.

  // Why it says little about the code, and so is not stored, if so.
  [[nodiscard]] std::optional<std::string> WhyDisturbed() const;
};

// Throws CannotJudge if the timed passes lost records.
Timing MeasureTiming(const Trace& trace);

// Without the ratios that are too low to fall by much more than their tolerance.
Measurements WorthStoring(const Timing& timing);

// Whether more passes would tell little more. Throws CannotJudge as MeasureTiming does.
bool IsSteady(const Trace& trace, std::size_t least_samples);

// The standard error of the figure's centre, from its passes alone.
double SamplingError(const Figure& figure);

}  // namespace gpuexpect::detail
