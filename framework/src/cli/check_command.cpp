#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "api/recording_access.h"
#include "cli/checks.h"
#include "formats/import/load_trace.h"
#include "report/ci/github.h"
#include "report/markup.h"
#include "report/text/phrases.h"
#include "support/prefixes.h"
#include "trace/steps.h"

namespace gpuexpect::detail {
namespace {

// A long trace is large, so it is never copied whole.
class Subjects {
 public:
  Subjects(const std::string& path, const CheckArguments& arguments) : all_(Load(path, arguments)) {
    if (arguments.each) steps_.emplace(trace(), *arguments.each);
  }

  [[nodiscard]] const Trace& trace() const { return RecordingAccess::TraceOf(all_); }

  Verdict Judge(const Check& check) {
    if (!steps_ || check.subject == Check::Subject::kAllSteps) return check.judge(all_);
    if (check.subject == Check::Subject::kEachStep) return JudgeEach(check, *steps_);
    if (!samples_) samples_ = RecordingAccess::FromTrace(steps_->AsSamples());
    Verdict verdict = check.judge(*samples_);
    const std::size_t samples = RecordingAccess::TraceOf(*samples_).passes.size() - 1;
    if (samples > 0 && samples < steps_->size()) {
      verdict.explanation +=
          fmt::format("\n    The timing leaves out {} of {} steps, which do other work.",
                      steps_->size() - samples, steps_->size());
    }
    return verdict;
  }

 private:
  static Recording Load(const std::string& path, const CheckArguments& arguments) {
    Trace trace = LoadTrace(path);
    if (const std::optional<std::string>& range =
            arguments.each ? arguments.each : arguments.range) {
      trace = AskOfTrace(trace, {}, [&](Trace& whole) {
        if (arguments.skip > 0) SkipFirstSteps(whole, *range, arguments.skip);
        return Narrowed(std::move(whole), {*range, std::nullopt});
      });
    }
    return RecordingAccess::FromTrace(std::move(trace));
  }

  static Verdict JudgeEach(const Check& check, const Steps& steps) {
    for (std::size_t at = 0; at < steps.size(); ++at) {
      const std::string which = fmt::format("in step {} of {}", at + 1, steps.size());
      try {
        const Verdict verdict = check.judge(RecordingAccess::FromTrace(steps.Alone(at)));
        if (!verdict) return {false, which + ":\n" + verdict.explanation};
      } catch (const CannotJudge& error) {
        throw CannotJudge(which + ", " + error.what());
      }
    }
    return {true, "it holds in " + Counted(steps.size(), "step")};
  }

  Recording all_;
  std::optional<Steps> steps_;
  std::optional<Recording> samples_;
};

Status CheckOne(const std::string& path, const std::vector<Check>& checks,
                const CheckArguments& arguments) {
  Subjects subjects(path, arguments);
  Status status = Status::kHolds;
  for (const Check& check : checks) {
    const auto report = [&](Status outcome, const std::string& text) {
      constexpr std::array kWords{"ok    ", "FAILED", "UNKNOWN"};
      // "Expected:" and "Actual:" stand one above the other.
      fmt::print("{} {}:{}{}\n", kWords.at(static_cast<std::size_t>(outcome)), check.title,
                 StartsWith(text, "Expected:") ? '\n' : ' ', text);
      status = std::max(status, outcome);
      if (outcome == Status::kHolds) return;
      Annotate(Severity::kError, check.title, text, &subjects.trace(), {});
      AppendToJobSummary(FailureMarkdown(path + ": " + check.title, text));
    };
    try {
      const Verdict verdict = subjects.Judge(check);
      report(verdict ? Status::kHolds : Status::kFailed, verdict.explanation);
    } catch (const CannotJudge& error) {
      report(Status::kCannotJudge, error.what());
    }
  }
  return status;
}

}  // namespace

Status RunCheck(const CheckArguments& arguments) {
  const std::vector<Check> checks = ChecksFor(arguments);
  if (arguments.traces.size() == 1) return CheckOne(arguments.traces.front(), checks, arguments);
  Status status = Status::kHolds;
  for (const std::string& path : arguments.traces) {
    fmt::print("== {}\n", OneLine(path));
    try {
      status = std::max(status, CheckOne(path, checks, arguments));
    } catch (const Error& error) {
      fmt::print("UNKNOWN {}\n", error.what());
      status = Status::kCannotJudge;
    }
  }
  return status;
}

}  // namespace gpuexpect::detail
