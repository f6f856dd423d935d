#include <fmt/format.h>
#include <gpuexpect/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "api/recording_access.h"
#include "baseline/compare.h"
#include "cli/commands.h"
#include "report/baseline_text.h"
#include "report/wait_text.h"
#include "trace/select.h"

namespace gpuexpect::detail {
namespace {

struct Check {
  std::string title;
  std::function<Verdict(const Recording&)> judge;
};

// The command line has no line of a test to point at.
constexpr CallSite kNoSite;

Check OverlapCheck(const std::string& a, const std::string& b, double least) {
  if (std::isnan(least) || least < 0 || least > 1) {
    throw Error(fmt::format("--min-overlap: the ratio {} is not from 0 to 1", least));
  }
  return {fmt::format("overlap of {} and {}", a, b),
          [a = Selector(ParseSelector(a)), b = Selector(ParseSelector(b)),
           least](const Recording& run) {
            const double ratio = run.Overlap(a, b, kNoSite);
            return Verdict{ratio >= least,
                           fmt::format("it is {:.3f}, and must be at least {}{}", ratio, least,
                                       ratio < least ? LostOverlapLines(run, a, b) : "")};
          }};
}

Check OrderCheck(const SelectorPair& sides, const char* relation,
                 Verdict (Recording::*query)(const Selector&, const Selector&, CallSite) const) {
  return {fmt::format("{} {} {}", sides.first, relation, sides.second),
          [a = Selector(ParseSelector(sides.first)), b = Selector(ParseSelector(sides.second)),
           query](const Recording& run) { return (run.*query)(a, b, kNoSite); }};
}

Verdict JudgeAsync(const Recording& run) {
  const std::vector<Wait> waits = run.Waits({}, kNoSite);
  return {waits.empty(), "the host " + WaitsText(waits)};
}

Check BaselineCheck(const BaselineRequest& request) {
  return {"baseline", [request](const Recording& run) {
            const BaselineResult result = Ask(
                run, kNoSite, [&](const Trace& trace) { return CheckBaseline(trace, request); });
            return Verdict{result.Passes(), BaselineText(result, request.file, "add --update")};
          }};
}

std::vector<Check> ChecksFor(const CheckArguments& arguments) {
  std::vector<Check> checks;
  if (arguments.async) checks.push_back({"async", &JudgeAsync});
  for (const auto& [a, b, least] : arguments.min_overlaps)
    checks.push_back(OverlapCheck(a, b, least));
  for (const SelectorPair& sides : arguments.befores) {
    checks.push_back(OrderCheck(sides, "before", &Recording::HappensBefore));
  }
  for (const SelectorPair& sides : arguments.independents) {
    checks.push_back(OrderCheck(sides, "independent of", &Recording::Independent));
  }
  if (arguments.baseline) {
    checks.push_back(BaselineCheck({*arguments.baseline, std::nullopt, arguments.update}));
  }
  if (checks.empty()) {
    throw Error(
        "nothing to check. Give --async, --baseline, --min-overlap, --before or --independent");
  }
  return checks;
}

}  // namespace

Status RunCheck(const CheckArguments& arguments) {
  const std::vector<Check> checks = ChecksFor(arguments);
  Recording run = Recording::Load(arguments.trace);
  if (arguments.range) run = run.In(*arguments.range, std::nullopt, kNoSite);
  Status status = Status::kHolds;
  for (const Check& check : checks) {
    try {
      const Verdict verdict = check.judge(run);
      fmt::print("{} {}: {}\n", verdict ? "ok    " : "FAILED", check.title, verdict.explanation);
      if (!verdict) status = std::max(status, Status::kFailed);
    } catch (const CannotJudge& error) {
      fmt::print("UNKNOWN {}: {}\n", check.title, error.what());
      status = Status::kCannotJudge;
    }
  }
  return status;
}

}  // namespace gpuexpect::detail
