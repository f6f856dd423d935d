#include "record/delays.h"

#include <fmt/format.h>
#include <gpuexpect/experimental/delays.h>

#include <ostream>

#include "api/recording_access.h"
#include "capture/capture.h"
#include "report/text/call_text.h"
#include "report/text/phrases.h"

namespace gpuexpect::experimental {
namespace {

using detail::Index;

DelayReport Explain(const detail::DelayOutcome& outcome) {
  const detail::Pass& pass = outcome.undelayed;
  DelayReport report;
  if (outcome.right_undelayed && outcome.wrong_when_delayed.empty()) {
    report.explanation = "whose results are right whichever stream is held back";
    return report;
  }
  report.explanation =
      outcome.right_undelayed
          ? "whose results are right only by luck:"
          : fmt::format("whose results are wrong with no delay, and right when {} is held back:",
                        StreamPhrase(pass, outcome.right_when_delayed.front()));
  for (const Index stream : outcome.wrong_when_delayed) {
    std::vector<ApiCall> work;
    for (Index call = 0; call < detail::SizeOf(pass.calls); ++call) {
      if (MakesWork(pass.calls[call].action) && pass.calls[call].stream == stream)
        work.push_back(ToApiCall(pass, call));
    }
    report.breaking_streams.push_back(StreamPhrase(pass, stream));
    report.explanation += fmt::format(
        "\n  they are wrong when {} is held back. Something does not wait for its work:{}",
        report.breaking_streams.back(), detail::CallLines(work));
  }
  return report;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const DelayReport& /*report*/) {
  return out << "a body";
}

DelayReport DelayEachStream(const Options& options, const std::function<bool()>& body,
                            detail::CallSite site) {
  if (WhyNoGpu() || detail::WhyNoTracing()) return {Record(options, body).WhyNotRecorded(), {}, ""};
  try {
    return Explain(detail::RunDelays(PlanOf(options), body));
  } catch (const CannotJudge& error) {
    detail::RethrowAt(site, error);
  }
}

}  // namespace gpuexpect::experimental
