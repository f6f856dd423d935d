#include "record/sampling.h"

#include <gpuexpect/errors.h>

#include <algorithm>

#include "baseline/measure.h"

namespace gpuexpect::detail {
namespace {

constexpr int kLeastPasses = 10;
constexpr int kMostPasses = 100;
constexpr std::chrono::seconds kMostTime{2};

// Below this share of its tolerance, a figure's sampling error is smaller than what it moves by
// between processes, which no number of passes reduces.
constexpr double kSteadyError = 1.0 / 8;

bool IsSteady(const Timing& timing) {
  const auto& figures = timing.measurements.figures;
  return std::all_of(figures.begin(), figures.end(), [&](const auto& entry) {
    const auto& [name, figure] = entry;
    // Preempted passes give no sample, and the spread of a few samples says little.
    return figure.samples * 2 > kLeastPasses &&
           SamplingError(figure) <=
               kSteadyError * timing.notes.at(name).tolerance.At(figure.centre);
  });
}

}  // namespace

int MorePasses(const Trace& trace, std::chrono::nanoseconds spent) {
  const auto done = static_cast<int>(
      std::count_if(trace.passes.begin(), trace.passes.end(),
                    [](const Pass& pass) { return pass.kind == PassKind::kTimed; }));
  if (done < kLeastPasses) return kLeastPasses - done;
  if (done >= kMostPasses || spent >= kMostTime) return 0;
  try {
    if (IsSteady(MeasureTiming(trace))) return 0;
  } catch (const CannotJudge&) {
    return 0;  // The first question about timing will say why.
  }
  return std::min(std::max(kLeastPasses, done / 2), kMostPasses - done);
}

}  // namespace gpuexpect::detail
