#include "api/claims.h"

#include <iomanip>

#include "analysis/timing/disturbance.h"
#include "api/counts.h"
#include "api/recording_access.h"
#include "report/text/call_text.h"
#include "report/text/memory_text.h"
#include "report/text/schedule_text.h"
#include "report/text/wait_text.h"

namespace gpuexpect::detail::claims {
namespace {

// `claim` continues "has ".
template <typename Query>
Claim Relation(const std::string& claim, const Query& query) {
  return {"has " + claim, "does not have " + claim, [query](const Recording& run) {
            Verdict verdict = query(run);
            verdict.explanation.insert(0, "in which ");
            return Judgement{verdict};
          }};
}

std::string LinesAndRemedy(const CallSelector& selector, const std::vector<ApiCall>& calls) {
  const std::string remedy = RemedyFor(SpecOf(selector), calls);
  return Text(CallLines(calls), remedy.empty() ? "" : "\n    ", remedy);
}

template <typename AnySelector>
std::string HowOftenCounted(const Recording& run, const AnySelector& selector) {
  return HowOftenLine(RunWithMostOf(RecordingAccess::TraceOf(run), SpecOf(selector)).often, "    ");
}

// Disturbed times prove nothing either way. Work that another process keeps back piles up, and can
// then have a shorter span and more overlap than it has alone.
template <typename Value, typename Query>
Claim BoundedTime(const std::string& figure, const Limit<Value>& limit, CallSite site,
                  const Query& query, Claim::Elaborate elaborate = nullptr) {
  const auto undisturbed = [=](const Recording& run) {
    Ask(run, site, [&](const Trace& trace) {
      if (const auto why = WhyDisturbed(PassesOfKind(trace, PassKind::kTimed)))
        throw CannotJudge(
            Text(*why, ", so the ", figure,
                 " is not the body's own. Record it again when the GPU is otherwise idle"));
    });
    return query(run);
  };
  return Bounded(figure, limit, undisturbed, std::move(elaborate));
}

}  // namespace

Claim IsAsync(const std::vector<Allow>& allowed, CallSite site) {
  std::string exceptions;
  for (const Allow& allow : allowed)
    exceptions += Text(exceptions.empty() ? ", except " : ", or ", allow);
  return {"never waits for the GPU" + exceptions,
          allowed.empty() ? "waits for the GPU" : "waits for the GPU more than is allowed",
          [=](const Recording& run) {
            const std::vector<Wait> waits = run.Waits(allowed, site);
            const Trace& trace = RecordingAccess::TraceOf(run);
            return Judgement{{waits.empty(), Text("which ", allowed.empty() ? "" : "beyond that ",
                                                  WaitsText(waits, WaitsAreInferred(trace)),
                                                  EvidenceLine(trace))}};
          }};
}

Claim Count(const Selector& selector, const Number& count, CallSite site) {
  return Bounded(
      Text("count of ", selector), count,
      [=](const Recording& run) { return run.Count(selector, site); },
      [=](const Recording& run) { return HowOftenCounted(run, selector); });
}

Claim Count(const CallSelector& selector, const Number& count, CallSite site) {
  return Bounded(
      Text("count of ", selector), count,
      [=](const Recording& run) { return run.Count(selector, site); },
      [=](const Recording& run) {
        const std::vector<ApiCall> calls = run.Calls(selector, site);
        const bool wants_fewer = count.admits(0);
        return (wants_fewer ? LinesAndRemedy(selector, calls) : CallLines(calls)) +
               HowOftenCounted(run, selector);
      });
}

Claim Never(const CallSelector& selector, CallSite site) {
  return {Text("has no ", selector), Text("has some ", selector), [=](const Recording& run) {
            const std::vector<ApiCall> calls = run.Calls(selector, site);
            if (calls.empty()) return Judgement{{true, "which has none"}};
            return Judgement{
                {false, Text("which has ", calls.size(), ":", LinesAndRemedy(selector, calls),
                             HowOftenCounted(run, selector))}};
          }};
}

Claim ForksFromAndJoins(CUstream_st* stream, std::uint64_t stream_zero, CallSite site) {
  return Relation(
      "all its work forked from and joined to the caller's stream",
      [=](const Recording& run) { return run.ForksFromAndJoins(stream, stream_zero, site); });
}

Claim ForksFromAndJoins(const std::string& stream_name, CallSite site) {
  return Relation(Text("all its work forked from and joined to stream ", std::quoted(stream_name)),
                  [=](const Recording& run) { return run.ForksFromAndJoins(stream_name, site); });
}

Claim HappensBefore(const Selector& a, const Selector& b, CallSite site) {
  return Relation(Text(a, " ordered before ", b),
                  [=](const Recording& run) { return run.HappensBefore(a, b, site); });
}

Claim HappensBeforePairwise(const Selector& a, const Selector& b, int offset, CallSite site) {
  const std::string index = offset == 0 ? "i" : Text("i", std::showpos, offset);
  return Relation(Text(a, "[i] ordered before ", b, "[", index, "]"), [=](const Recording& run) {
    return run.HappensBeforePairwise(a, b, offset, site);
  });
}

Claim Independent(const Selector& a, const Selector& b, CallSite site) {
  return Relation(Text(a, " independent of ", b),
                  [=](const Recording& run) { return run.Independent(a, b, site); });
}

Claim LaunchLatency(const Work& work, std::optional<double> percentile, const Time& limit,
                    CallSite site) {
  constexpr double kMedian = 50;
  const Selector selector = work.value_or(Kernels());
  const double rank = percentile.value_or(kMedian);
  const std::string figure = rank == kMedian ? "median" : Text("p", rank);
  return BoundedTime(Text(figure, " launch latency of ", selector), limit, site,
                     [=](const Recording& run) { return run.LaunchLatency(selector, rank, site); });
}

Claim StartLatency(const Work& work, const Time& limit, CallSite site) {
  const Selector selector = work.value_or(Kernels());
  return BoundedTime(Text("start latency of ", selector), limit, site,
                     [=](const Recording& run) { return run.StartLatency(selector, site); });
}

Claim QueueTime(const Work& work, const Time& limit, CallSite site) {
  const Selector selector = work.value_or(Kernels());
  return BoundedTime(
      Text("queue time of ", selector), limit, site,
      [=](const Recording& run) { return run.QueueTime(selector, site); },
      [=](const Recording& run) {
        return QueueTimeLines(RecordingAccess::TraceOf(run), SpecOf(selector));
      });
}

Claim KernelTime(const Work& work, const Time& limit, CallSite site) {
  const Selector selector = work.value_or(Kernels());
  return BoundedTime(Text("busy time of ", selector), limit, site,
                     [=](const Recording& run) { return run.KernelTime(selector, site); });
}

Claim Span(const Work& work, const Time& limit, CallSite site) {
  const Selector selector = work.value_or(Operations());
  return BoundedTime(Text("span of ", selector), limit, site,
                     [=](const Recording& run) { return run.Span(selector, site); });
}

Claim CopyThroughput(const Work& work, const Ratio& gigabytes_per_second, CallSite site) {
  const Selector selector = work.value_or(Copies());
  return BoundedTime(Text("throughput of ", selector, " in GB/s"), gigabytes_per_second, site,
                     [=](const Recording& run) { return run.CopyThroughput(selector, site); });
}

Claim Overlap(const Selector& a, const Selector& b, const Ratio& ratio, CallSite site) {
  return BoundedTime(
      Text("overlap of ", a, " and ", b), ratio, site,
      [=](const Recording& run) { return run.Overlap(a, b, site); },
      [=](const Recording& run) {
        const bool wants_more = ratio.admits(1);
        return wants_more ? LostOverlapLines(run, a, b) : "";
      });
}

Claim Concurrency(const Selector& selector, const Ratio& ratio, CallSite site) {
  return BoundedTime(Text("concurrency of ", selector), ratio, site,
                     [=](const Recording& run) { return run.Concurrency(selector, site); });
}

ClaimOf<experimental::DelayReport> SurvivesEveryDelay() {
  return {"gives right results whichever stream is held back",
          "gives wrong results when some stream is held back",
          [](const experimental::DelayReport& report) {
            if (report.why_not_run) throw NotRecorded(*report.why_not_run);
            return Judgement{{report.breaking_streams.empty(), report.explanation}};
          }};
}

}  // namespace gpuexpect::detail::claims
