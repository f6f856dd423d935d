#include "cli/checks.h"

#include <fmt/format.h>
#include <gpuexpect/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "api/claims.h"
#include "api/recording_access.h"
#include "report/ci/github.h"
#include "report/text/baseline_text.h"
#include "support/settings.h"
#include "trace/select.h"
#include "trace/select_calls.h"
#include "verdict/baseline/check.h"

namespace gpuexpect::detail {
namespace {

using Subject = Check::Subject;

// The command line has no line of a test to point at.
constexpr CallSite kNoSite;

Check Claiming(std::string title, Subject subject, Claim claim) {
  return {std::move(title), subject, [claim = std::move(claim)](const Recording& run) {
            const Verdict verdict = claim.judge(run).verdict;
            return Verdict{verdict.holds, verdict ? Text(run, ", ", verdict.explanation)
                                                  : FailureText(claim, run, verdict)};
          }};
}

Selector WorkNamed(const std::string& selector) { return Selector(ParseSelector(selector)); }

Check OverlapCheck(const std::string& a, const std::string& b, double least) {
  if (std::isnan(least) || least < 0 || least > 1) {
    throw Error(fmt::format("--min-overlap: the ratio {} is not from 0 to 1", least));
  }
  return Claiming(
      fmt::format("overlap of {} and {}", a, b), Subject::kSamples,
      claims::Overlap(WorkNamed(a), WorkNamed(b), Between<double, double>(least, {}), kNoSite));
}

Check OrderCheck(const SelectorPair& sides, const char* relation,
                 Claim (*claim)(const Selector&, const Selector&, CallSite)) {
  return Claiming(fmt::format("{} {} {}", sides.first, relation, sides.second), Subject::kEachStep,
                  claim(WorkNamed(sides.first), WorkNamed(sides.second), kNoSite));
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
  return Claiming("async", counts ? Subject::kEachStep : Subject::kAllSteps,
                  claims::IsAsync(allowed, kNoSite));
}

Check CountCheck(const std::string& selector, const std::string& number) {
  const std::optional<std::size_t> most = ParseCount(number);
  if (!most) throw Error(fmt::format("--max: {:?} is not a whole number, 0 or more", number));
  const claims::Number limit = Between<std::uint64_t, double>({}, static_cast<double>(*most));
  const std::optional<CallSelectorSpec> calls = ParseCallSelector(selector);
  return Claiming("count of " + selector, Subject::kEachStep,
                  calls ? claims::Count(CallSelector(*calls), limit, kNoSite)
                        : claims::Count(WorkNamed(selector), limit, kNoSite));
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
            // Of several traces, the first is stored and the others are held against it.
            static bool has_stored = false;
            BaselineRequest now = request;
            if (has_stored) now.mode = BaselineMode::kCheck;
            const BaselineResult result =
                Ask(run, kNoSite, [&](const Trace& trace) { return CheckBaseline(trace, now); });
            has_stored |= now.mode == BaselineMode::kUpdate;
            const std::string text = BaselineText(result, Front::kCommand);
            using Outcome = BaselineResult::Outcome;
            if (result.outcome == Outcome::kHoldsWithoutCounters ||
                result.outcome == Outcome::kCannotJudge)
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
    checks.push_back(OrderCheck(sides, "before", &claims::HappensBefore));
  }
  for (const SelectorPair& sides : arguments.independents) {
    checks.push_back(OrderCheck(sides, "independent of", &claims::Independent));
  }
  if (arguments.no_leaks)
    checks.push_back(Claiming("no leaks", Subject::kEachStep, claims::NoLeaks(kNoSite)));
  if (arguments.baseline) {
    checks.push_back(BaselineCheck(*arguments.baseline, arguments));
  }
  if (checks.empty()) {
    throw Error(
        "nothing to check. Give --async, --baseline, --max, --min-overlap, --before, "
        "--independent or --no-leaks");
  }
  return checks;
}

}  // namespace gpuexpect::detail
