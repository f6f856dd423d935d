// Figures from the timed passes. Each function returns at least one sample, or throws CannotJudge.
// Times are in nanoseconds.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <optional>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

using Passes = std::vector<const Pass*>;
using Samples = std::vector<double>;

// The timed passes, if the selected work is the same in each and in the held pass.
Passes PassesWithSameWork(const Trace& trace, const SelectorSpec& selector = {});

using Periods = std::vector<std::pair<Nanos, Nanos>>;  // Each has a start and an end.
Nanos LengthOfUnion(Periods periods);

// The length of the union of the operations' intervals.
Nanos BusyTime(const Pass& pass, const std::vector<Index>& ops);

struct BusyTimes {
  Nanos a = 0;
  Nanos b = 0;
  Nanos both = 0;

  // Nothing if either side is never busy.
  [[nodiscard]] std::optional<double> Ratio() const;
};

BusyTimes MeasureOverlap(const Pass& pass, const std::vector<Index>& a,
                         const std::vector<Index>& b);

// For each of the operations, how long another of them runs at the same time.
std::vector<Nanos> TimesAlongsideAnother(const Pass& pass, const std::vector<Index>& ops);

// One sample a pass.
Samples OverlapSamples(const Passes& passes, const SelectorSpec& a, const SelectorSpec& b);
Samples ConcurrencySamples(const Passes& passes, const SelectorSpec& selector);
Samples BusyTimeSamples(const Passes& passes, const SelectorSpec& selector);
Samples SpanSamples(const Passes& passes, const SelectorSpec& selector);
Samples ThroughputSamples(const Passes& passes, const SelectorSpec& selector);  // GB/s.

// An imported trace can have work without the call that submitted it.
bool HasEveryCall(const Pass& pass);

// One sample a call.
Samples LaunchLatencySamples(const Passes& passes, const SelectorSpec& selector);
// Only for calls made when all work submitted before them had finished.
Samples StartLatencySamples(const Passes& passes, const SelectorSpec& selector);

}  // namespace gpuexpect::detail
