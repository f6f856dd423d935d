#include "cli/checks.h"

#include <fmt/format.h>
#include <gpuexpect/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "api/recording_access.h"
#include "report/ci/github.h"
#include "report/text/baseline_text.h"
#include "report/text/call_text.h"
#include "report/text/wait_text.h"
#include "support/settings.h"
#include "trace/select.h"
#include "trace/select_calls.h"
#include "verdict/baseline/check.h"

namespace gpuexpect::detail {
namespace {

using Subject = Check::Subject;

// The command line has no line of a test to point at.
constexpr CallSite kNoSite;

Check OverlapCheck(const std::string& a, const std::string& b, double least) {
  if (std::isnan(least) || least < 0 || least > 1) {
    throw Error(fmt::format("--min-overlap: the ratio {} is not from 0 to 1", least));
  }
  return {fmt::format("overlap of {} and {}", a, b), Subject::kSamples,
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
  return {fmt::format("{} {} {}", sides.first, relation, sides.second), Subject::kEachStep,
          [a = Selector(ParseSelector(sides.first)), b = Selector(ParseSelector(sides.second)),
           query](const Recording& run) { return (run.*query)(a, b, kNoSite); }};
}

std::optional<std::size_t> ParseCount(const std::string& text) {
  std::size_t count = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  return error == std::errc() && stop == end ? std::optional(count) : std::nullopt;
}

Allow ParseAllowance(const std::string& text) {
  const std::size_t colon = text.find(':');
  const std::string by = text.substr(0, colon);
  std::string glob = colon != std::string::npos ? text.substr(colon + 1) : "";
  const std::size_t equals = glob.rfind('=');
  const std::optional<std::size_t> times =
      equals != std::string::npos ? ParseCount(glob.substr(equals + 1)) : std::nullopt;
  if (times) glob.resize(equals);
  // A function or a range can have an equals sign in its name.
  const bool lacks_count = !times && equals != std::string::npos && by != "in";
  if (glob.empty() || lacks_count || (by != "call" && by != "in" && by != "file")) {
    throw Error(fmt::format(
        "--allow {:?}: use call:GLOB, in:GLOB or file:GLOB, with =N after it for at most N waits",
        text));
  }
  const Allow allow = (by == "call" ? &Allow::Call : by == "in" ? &Allow::In : &Allow::File)(glob);
  return times ? allow.Times(*times) : allow;
}

Check AsyncCheck(const CheckArguments& arguments) {
  std::vector<Allow> allowed;
  allowed.reserve(arguments.allowed.size());
  for (const std::string& text : arguments.allowed) allowed.push_back(ParseAllowance(text));
  // A count of waits is for one step. Without one, the work of earlier steps can show more waits.
  const bool counts = std::any_of(allowed.begin(), allowed.end(),
                                  [](const Allow& allow) { return SpecOf(allow).times; });
  return {"async", counts ? Subject::kEachStep : Subject::kAllSteps,
          [allowed](const Recording& run) {
            const std::vector<Wait> waits = run.Waits(allowed, kNoSite);
            const Trace& trace = RecordingAccess::TraceOf(run);
            return Verdict{
                waits.empty(),
                fmt::format("{}the host {}{}", allowed.empty() ? "" : "beyond what is allowed, ",
                            WaitsText(waits, WaitsAreInferred(trace)), EvidenceLine(trace))};
          }};
}

Check CountCheck(const std::string& selector, const std::string& number) {
  const std::optional<std::size_t> most = ParseCount(number);
  if (!most) throw Error(fmt::format("--max: {:?} is not a whole number, 0 or more", number));
  const auto verdict = [most = *most](std::size_t count, const std::string& lines) {
    return Verdict{count <= most, fmt::format("it is {}, and must be at most {}{}", count, most,
                                              count <= most ? "" : lines)};
  };
  const std::string title = "count of " + selector;
  if (const std::optional<CallSelectorSpec> of_calls = ParseCallSelector(selector)) {
    return {title, Subject::kEachStep, [verdict, spec = *of_calls](const Recording& run) {
              const std::vector<ApiCall> calls = run.Calls(CallSelector(spec), kNoSite);
              const std::string remedy = RemedyFor(spec, calls);
              return verdict(calls.size(),
                             ":" + CallLines(calls) + (remedy.empty() ? "" : "\n    " + remedy));
            }};
  }
  return {title, Subject::kEachStep,
          [verdict, work = Selector(ParseSelector(selector))](const Recording& run) {
            return verdict(run.Count(work, kNoSite), "");
          }};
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
  return {"baseline", Subject::kSamples, [request](const Recording& run) {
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

}  // namespace

std::vector<Check> ChecksFor(const CheckArguments& arguments) {
  std::vector<Check> checks;
  if (arguments.async) checks.push_back(AsyncCheck(arguments));
  for (const auto& [selector, most] : arguments.most_counts)
    checks.push_back(CountCheck(selector, most));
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
        "nothing to check. Give --async, --baseline, --max, --min-overlap, --before or "
        "--independent");
  }
  return checks;
}

}  // namespace gpuexpect::detail
