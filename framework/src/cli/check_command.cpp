#include <fmt/format.h>
#include <gpuexpect/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "api/recording_access.h"
#include "baseline/check.h"
#include "cli/commands.h"
#include "record/settings.h"
#include "report/baseline_text.h"
#include "report/github.h"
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
  const Trace& trace = RecordingAccess::TraceOf(run);
  return {waits.empty(),
          "the host " + WaitsText(waits, WaitsAreInferred(trace)) + EvidenceLine(trace)};
}

Check BaselineCheck(const std::string& file, const CheckArguments& arguments) {
  BaselineRequest request;
  request.file = file;
  request.mode = arguments.update ? BaselineMode::kUpdate : BaselineMode::kCheck;
  if (arguments.candidates) {
    request.candidate_folder =
        TextSetting("GPUEXPECT_CANDIDATES").value_or(arguments.candidates->first);
    request.project = arguments.candidates->second;
    if (arguments.program) request.program = *arguments.program;
  }
  request.strict = arguments.strict;
  request = WithSettings(std::move(request), arguments.just_recorded ? Run::kFresh : Run::kStored);
  for (const auto& [figures, tolerance] : arguments.tolerances)
    request.rules.figures.push_back({figures, std::stod(tolerance)});
  for (const std::string& figures : arguments.ignored)
    request.rules.figures.push_back({figures, std::nullopt});
  for (const auto& [entries, share] : arguments.count_tolerances)
    request.rules.structure.push_back({entries, std::stod(share)});
  for (const std::string& entries : arguments.ignored_structure)
    request.rules.structure.push_back({entries, std::nullopt});
  CheckRules(request.rules);
  return {"baseline", [request](const Recording& run) {
            const BaselineResult result = Ask(
                run, kNoSite, [&](const Trace& trace) { return CheckBaseline(trace, request); });
            const std::string text = BaselineText(result, Front::kCommand);
            using Outcome = BaselineResult::Outcome;
            if (result.outcome == Outcome::kHoldsWithoutCounters ||
                result.outcome == Outcome::kUndecided)
              throw CannotJudge(text);
            if (result.passes())
              NotePassingBaseline(result, request.file.stem().string(), Front::kCommand, kNoSite);
            return Verdict{result.passes(), text};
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
    checks.push_back(BaselineCheck(*arguments.baseline, arguments));
  }
  if (checks.empty()) {
    throw Error(
        "nothing to check. Give --async, --baseline, --min-overlap, --before or --independent");
  }
  return checks;
}

}  // namespace

void RequireSomethingToCheck(const CheckArguments& arguments) { ChecksFor(arguments); }

Status RunCheck(const CheckArguments& arguments) {
  const std::vector<Check> checks = ChecksFor(arguments);
  Recording run = Recording::Load(arguments.trace);
  if (arguments.range) run = run.In(*arguments.range, std::nullopt, kNoSite);
  Status status = Status::kHolds;
  for (const Check& check : checks) {
    const auto report = [&](Status outcome, const std::string& text) {
      constexpr std::array kWords{"ok    ", "FAILED", "UNKNOWN"};
      fmt::print("{} {}: {}\n", kWords.at(static_cast<std::size_t>(outcome)), check.title, text);
      status = std::max(status, outcome);
      if (outcome == Status::kHolds) return;
      Annotate(Severity::kError, check.title, text, &RecordingAccess::TraceOf(run), kNoSite);
      AppendToJobSummary(FailureMarkdown(arguments.trace + ": " + check.title, text));
    };
    try {
      const Verdict verdict = check.judge(run);
      report(verdict ? Status::kHolds : Status::kFailed, verdict.explanation);
    } catch (const CannotJudge& error) {
      report(Status::kCannotJudge, error.what());
    }
  }
  return status;
}

}  // namespace gpuexpect::detail
