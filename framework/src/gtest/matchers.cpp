#include <gpuexpect/matchers.h>

#include <iomanip>
#include <string>
#include <utility>

#include "api/recording_access.h"
#include "gtest/expectation.h"
#include "report/call_text.h"
#include "report/schedule_text.h"
#include "report/wait_text.h"

namespace gpuexpect {
namespace {

using detail::Bounded;
using detail::CallSite;
using detail::Expectation;
using detail::Text;
using ::testing::Matcher;

// `claim` continues "has ".
template <typename Query>
RecordingMatcher Relation(const std::string& claim, CallSite site, const Query& query) {
  return Expectation<>("has " + claim, "does not have " + claim, site,
                       [query](const Recording& run) {
                         Verdict verdict = query(run);
                         verdict.explanation.insert(0, "in which ");
                         return verdict;
                       });
}

}  // namespace

RecordingMatcher IsAsync(std::vector<Allow> allowed, CallSite site) {
  std::string exceptions;
  for (const Allow& allow : allowed)
    exceptions += Text(exceptions.empty() ? ", except " : ", or ", allow);
  return Expectation<>(
      "never waits for the GPU" + exceptions,
      allowed.empty() ? "waits for the GPU" : "waits for the GPU more than is allowed", site,
      [allowed = std::move(allowed), site](const Recording& run) {
        const std::vector<Wait> waits = run.Waits(allowed, site);
        const detail::Trace& trace = detail::RecordingAccess::TraceOf(run);
        return Verdict{waits.empty(), Text("which ", allowed.empty() ? "" : "beyond that ",
                                           detail::WaitsText(waits, WaitsAreInferred(trace)),
                                           detail::EvidenceLine(trace))};
      });
}

RecordingMatcher Count(const Selector& selector, const Matcher<std::size_t>& count, CallSite site) {
  return Bounded(Text("count of ", selector), count, site,
                 [=](const Recording& run) { return run.Count(selector, site); });
}

RecordingMatcher Count(const CallSelector& selector, const Matcher<std::size_t>& count,
                       CallSite site) {
  return Bounded(
      Text("count of ", selector), count, site,
      [=](const Recording& run) { return run.Count(selector, site); },
      [=](const Recording& run) { return detail::CallLines(run.Calls(selector, site)); });
}

RecordingMatcher Never(const CallSelector& selector, CallSite site) {
  return Expectation<>(
      Text("has no ", selector), Text("has some ", selector), site, [=](const Recording& run) {
        const std::vector<ApiCall> calls = run.Calls(selector, site);
        if (calls.empty()) return Verdict{true, "which has none"};
        const std::string remedy = RemedyFor(SpecOf(selector), calls);
        return Verdict{false, Text("which has ", calls.size(), ":", detail::CallLines(calls),
                                   remedy.empty() ? "" : "\n    ", remedy)};
      });
}

RecordingMatcher ForksFromAndJoins(CUstream_st* stream, std::uint64_t stream_zero, CallSite site) {
  return Relation(
      "all its work forked from and joined to the caller's stream", site,
      [=](const Recording& run) { return run.ForksFromAndJoins(stream, stream_zero, site); });
}

RecordingMatcher ForksFromAndJoins(const std::string& stream_name, CallSite site) {
  return Relation(Text("all its work forked from and joined to stream ", std::quoted(stream_name)),
                  site,
                  [=](const Recording& run) { return run.ForksFromAndJoins(stream_name, site); });
}

RecordingMatcher HappensBefore(const Selector& a, const Selector& b, CallSite site) {
  return Relation(Text(a, " ordered before ", b), site,
                  [=](const Recording& run) { return run.HappensBefore(a, b, site); });
}

RecordingMatcher HappensBeforePairwise(const Selector& a, const Selector& b, int offset,
                                       CallSite site) {
  const std::string index = offset == 0 ? "i" : Text("i", std::showpos, offset);
  return Relation(
      Text(a, "[i] ordered before ", b, "[", index, "]"), site,
      [=](const Recording& run) { return run.HappensBeforePairwise(a, b, offset, site); });
}

RecordingMatcher Independent(const Selector& a, const Selector& b, CallSite site) {
  return Relation(Text(a, " independent of ", b), site,
                  [=](const Recording& run) { return run.Independent(a, b, site); });
}

RecordingMatcher LaunchLatency(const Matcher<Duration>& bound, CallSite site) {
  return LaunchLatency(Kernels(), bound, site);
}

RecordingMatcher LaunchLatency(const Selector& selector, const Matcher<Duration>& bound,
                               CallSite site) {
  return LaunchLatency(selector, 50, bound, site);
}

RecordingMatcher LaunchLatency(const Selector& selector, double percentile,
                               const Matcher<Duration>& bound, CallSite site) {
  const std::string figure = percentile == 50 ? "median" : Text("p", percentile);
  return Bounded(
      Text(figure, " launch latency of ", selector), bound, site,
      [=](const Recording& run) { return run.LaunchLatency(selector, percentile, site); });
}

RecordingMatcher StartLatency(const Matcher<Duration>& bound, CallSite site) {
  return StartLatency(Kernels(), bound, site);
}

RecordingMatcher StartLatency(const Selector& selector, const Matcher<Duration>& bound,
                              CallSite site) {
  return Bounded(Text("start latency of ", selector), bound, site,
                 [=](const Recording& run) { return run.StartLatency(selector, site); });
}

RecordingMatcher QueueTime(const Matcher<Duration>& bound, CallSite site) {
  return QueueTime(Kernels(), bound, site);
}

RecordingMatcher QueueTime(const Selector& selector, const Matcher<Duration>& bound,
                           CallSite site) {
  return Bounded(
      Text("queue time of ", selector), bound, site,
      [=](const Recording& run) { return run.QueueTime(selector, site); },
      [=](const Recording& run) {
        return QueueTimeLines(detail::RecordingAccess::TraceOf(run), SpecOf(selector));
      });
}

RecordingMatcher KernelTime(const Matcher<Duration>& bound, CallSite site) {
  return KernelTime(Kernels(), bound, site);
}

RecordingMatcher KernelTime(const Selector& selector, const Matcher<Duration>& bound,
                            CallSite site) {
  return Bounded(Text("busy time of ", selector), bound, site,
                 [=](const Recording& run) { return run.KernelTime(selector, site); });
}

RecordingMatcher Span(const Matcher<Duration>& bound, CallSite site) {
  return Span(Operations(), bound, site);
}

RecordingMatcher Span(const Selector& selector, const Matcher<Duration>& bound, CallSite site) {
  return Bounded(Text("span of ", selector), bound, site,
                 [=](const Recording& run) { return run.Span(selector, site); });
}

RecordingMatcher CopyThroughput(const Matcher<double>& gigabytes_per_second, CallSite site) {
  return CopyThroughput(Copies(), gigabytes_per_second, site);
}

RecordingMatcher CopyThroughput(const Selector& selector,
                                const Matcher<double>& gigabytes_per_second, CallSite site) {
  return Bounded(Text("throughput of ", selector, " in GB/s"), gigabytes_per_second, site,
                 [=](const Recording& run) { return run.CopyThroughput(selector, site); });
}

RecordingMatcher Overlap(const Selector& a, const Selector& b, const Matcher<double>& ratio,
                         CallSite site) {
  return Bounded(
      Text("overlap of ", a, " and ", b), ratio, site,
      [=](const Recording& run) { return run.Overlap(a, b, site); },
      [=](const Recording& run) {
        const bool wants_more = ratio.Matches(1);
        return wants_more ? detail::LostOverlapLines(run, a, b) : "";
      });
}

RecordingMatcher Concurrency(const Selector& selector, const Matcher<double>& ratio,
                             CallSite site) {
  return Bounded(Text("concurrency of ", selector), ratio, site,
                 [=](const Recording& run) { return run.Concurrency(selector, site); });
}

Matcher<const experimental::DelayReport&> experimental::SurvivesEveryDelay(CallSite site) {
  return Expectation<DelayReport>(
      "gives right results whichever stream is held back",
      "gives wrong results when some stream is held back", site, [](const DelayReport& report) {
        return Verdict{report.breaking_streams.empty(), report.explanation};
      });
}

}  // namespace gpuexpect
