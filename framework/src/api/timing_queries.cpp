#include <fmt/format.h>
#include <gpuexpect/recording.h>

#include <cmath>

#include "analysis/timing/queue_time.h"
#include "analysis/timing/statistics.h"
#include "analysis/timing/timing.h"
#include "api/recording_access.h"
#include "trace/evidence.h"

namespace gpuexpect {
namespace {

using detail::Trace;
using Sampler = detail::Samples (*)(const detail::Passes&, const detail::SelectorSpec&);

double Measure(const Recording& recording, Sampler sampler, const Selector& selector,
               detail::CallSite site, double percentile = 50) {
  return Ask(recording, site, [&](const Trace& trace) {
    return detail::Percentile(
        sampler(PassesWithSameWork(trace, SpecOf(selector)), SpecOf(selector)), percentile);
  });
}

Duration ToDuration(double nanoseconds) { return Duration(std::llround(nanoseconds)); }

}  // namespace

Duration Recording::LaunchLatency(const Selector& selector, double percentile, Site site) const {
  if (std::isnan(percentile) || percentile < 0 || percentile > 100) {
    throw Error(fmt::format("LaunchLatency: the percentile {} is not from 0 to 100", percentile));
  }
  return ToDuration(Measure(*this, &detail::LaunchLatencySamples, selector, site, percentile));
}

Duration Recording::StartLatency(const Selector& selector, Site site) const {
  // Work of any kind can have kept the GPU busy.
  Ask(*this, site, [](const Trace& trace) { return detail::TimedPasses(trace); });
  return ToDuration(Measure(*this, &detail::StartLatencySamples, selector, site));
}

Duration Recording::QueueTime(const Selector& selector, Site site) const {
  return ToDuration(Ask(*this, site, [&](const Trace& trace) {
    return LongestQueueTime(trace, SpecOf(selector)).time;
  }));
}

Duration Recording::KernelTime(const Selector& selector, Site site) const {
  return ToDuration(Measure(*this, &detail::BusyTimeSamples, selector, site));
}

Duration Recording::Span(const Selector& selector, Site site) const {
  return ToDuration(Measure(*this, &detail::SpanSamples, selector, site));
}

double Recording::CopyThroughput(const Selector& selector, Site site) const {
  return Measure(*this, &detail::ThroughputSamples, selector, site);
}

double Recording::Concurrency(const Selector& selector, Site site) const {
  return Measure(*this, &detail::ConcurrencySamples, selector, site);
}

double Recording::Overlap(const Selector& a, const Selector& b, Site site) const {
  return Ask(*this, site, [&](const Trace& trace) {
    PassesWithSameWork(trace, SpecOf(a));
    return detail::Median(
        OverlapSamples(PassesWithSameWork(trace, SpecOf(b)), SpecOf(a), SpecOf(b)));
  });
}

}  // namespace gpuexpect
