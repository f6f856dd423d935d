#include "verdict/baseline/check.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "support/settings.h"
#include "support/spelling.h"
#include "trace/evidence.h"
#include "trace/ranges.h"
#include "verdict/baseline/candidates.h"
#include "verdict/baseline/run_figures.h"
#include "verdict/baseline/store.h"
#include "verdict/onlookers.h"

namespace gpuexpect::detail {
namespace {

using Status = BaselineResult::Status;
using Verdict = BaselineResult::Outcome;

class BaselineUse {
 public:
  BaselineUse(const Trace& trace, const BaselineRequest& request)
      : trace_(trace),
        request_(request),
        without_onlookers_(WithoutOnlookers(trace)),
        now_(TakeSnapshot(without_onlookers_ ? *without_onlookers_ : trace)) {
    result_.without_onlookers = without_onlookers_;
    result_.file = request.file;
    result_.now = now_;
  }

  BaselineResult Use() && {
    if (request_.mode == BaselineMode::kCheck) Check();
    if (request_.mode == BaselineMode::kUpdate) Update();
    if (request_.mode == BaselineMode::kCollect) Collect();
    return std::move(result_);
  }

 private:
  void Check() {
    const std::optional<Baseline> own = LoadBaselineIfAny(request_.file);
    const bool shows_a_change = CompareWith(own);
    RequireEvidence();
    result_.outcome = OutcomeOfCheck();
    if (!request_.candidate_folder) return;
    Candidates().Clear();
    try {
      if (shows_a_change) LeaveCandidate(own, true);
    } catch (const Error& failure) {
      result_.candidate_error = failure.what();  // The verdict matters more than its by-product.
    }
  }

  [[nodiscard]] Verdict OutcomeOfCheck() const {
    const Finding finding = result_.comparison.finding();
    if (result_.status != Status::kCompared || finding == Finding::kRegressed)
      return Verdict::kFails;
    if (request_.strict && finding == Finding::kUndecided) return Verdict::kUndecided;
    return now_.kernels.why_no_counters ? Verdict::kHoldsWithoutCounters : Verdict::kHolds;
  }

  // Compares again in the baseline's own scope, if that is narrower. Returns whether it then
  // matches.
  bool MatchesInNarrowerScope(const Baseline& baseline) {
    if (baseline.scope == StructureScope::kWithHelpers ||
        result_.comparison.structure.changes.empty())
      return false;
    const std::vector<Call>& calls = HeldPass(trace_).calls;
    std::shared_ptr<const Trace> narrower;
    if (std::any_of(calls.begin(), calls.end(), [](const Call& call) { return call.helps_scope; }))
      narrower = std::make_shared<const Trace>(WithoutHelpers(trace_));
    try {
      const Snapshot then = TakeSnapshot(narrower ? *narrower : trace_, ImpliedEdges::kKept);
      Comparison comparison = Compare(baseline, then, request_.rules);
      if (!comparison.structure.changes.empty()) return false;
      result_.comparison = std::move(comparison);
      result_.now = then;
    } catch (const CannotJudge&) {
      return false;  // Nothing is left of the range without its helpers.
    }
    result_.without_helpers = std::move(narrower);
    return true;
  }

  void Update() {
    const bool saved = ChangeBaseline(request_.file, [&](const std::optional<Baseline>& own) {
      return CompareWith(own) ? std::optional(Updated(own, ContributionOfRun())) : std::nullopt;
    });
    result_.status = saved ? Status::kUpdated : Status::kUpToDate;
    if (saved) result_.file = request_.file;
    if (request_.candidate_folder) Candidates().Clear();
  }

  void Collect() {
    const std::optional<Baseline> own = LoadBaselineIfAny(request_.file);
    const bool shows_a_change = CompareWith(own);
    result_.status = Status::kCollected;
    Candidates().ClearOutdated(CandidateOfRun(shows_a_change), request_.program);
    // A run that is content with the shared file needs none of its own.
    if (shows_a_change || (own && !disturbed_)) LeaveCandidate(own, shows_a_change);
  }

  // Returns whether storing this run would make the baseline better.
  bool CompareWith(std::optional<Baseline> baseline) {
    const bool is_own = baseline.has_value();
    if (!baseline && request_.shared_file) {
      result_.file = *request_.shared_file;
      baseline = LoadBaseline(result_.file);
    }
    if (baseline) result_.comparison = Compare(*baseline, now_, request_.rules);
    const bool outdated = baseline && MatchesInNarrowerScope(*baseline);
    const Comparison& comparison = result_.comparison;
    // A rule may name a kernel that is gone, which the change of structure says better.
    if (!comparison.structure.Differs())
      RequireRulesToMatch(request_.rules.figures, now_.structure, now_.timing.measurements);
    if (!baseline) result_.status = Status::kMissing;

    const bool same_work = baseline && comparison.structure.changes.empty() && !outdated;
    // A test gives up timing by choice. A program that was held or sampled just cannot give any.
    const bool drops_timing = comparison.timing_missing && !now_.is_program;
    const bool new_timing = !disturbed_ && comparison.TimingShowsAChange();
    // Figures that still hold may come from many processes, so one run does not replace them.
    const bool timing_holds = same_work && !drops_timing && !new_timing && is_own;
    stores_timing_ = !disturbed_ && (!timing_holds || request_.mode == BaselineMode::kCollect);
    keeps_timing_ = timing_holds || (now_.is_program && now_.timing.measurements.figures.empty());
    return !same_work || drops_timing || new_timing || comparison.ResourcesShowAChange();
  }

  void RequireEvidence() const {
    if (!result_.comparison.structure.changes.empty()) return;
    if (result_.comparison.timing_missing) {
      throw CannotJudge(fmt::format(
          "the baseline has timing for {}, and the recording has no timed pass. {}", now_.model,
          now_.is_program
              ? "Give a run with --hold or --sample a baseline of its own"
              : "Record with timed passes, or update the baseline to check structure alone"));
    }
    if (result_.comparison.kernels.counters_missing) {
      throw CannotJudge(
          fmt::format("the baseline has counters that the recording lacks. Record with {}, or "
                      "update the baseline to do without",
                      CountersOption()));
    }
  }

  [[nodiscard]] Contribution ContributionOfRun() const {
    return {now_.model,
            now_.structure,
            stores_timing_ ? WorthStoring(now_.timing) : Measurements(),
            now_.kernels.kernels,
            keeps_timing_,
            now_.kernels.why_no_counters.has_value(),
            now_.MemoryTotals()};
  }

  [[nodiscard]] OwnCandidates Candidates() const {
    return {request_.candidate_folder.value_or(kCandidateFolderName),
            std::filesystem::absolute(request_.file), now_.model};
  }

  [[nodiscard]] Candidate CandidateOfRun(bool shows_a_change) const {
    return {std::filesystem::absolute(request_.file), request_.project, shows_a_change,
            ContributionOfRun(), request_.rules};
  }

  void LeaveCandidate(const std::optional<Baseline>& own, bool shows_a_change) {
    const Candidate candidate = CandidateOfRun(shows_a_change);
    result_.candidate = Candidates().Add(candidate, Updated(own, candidate.contribution));
  }

  const Trace& trace_;
  const BaselineRequest& request_;
  const std::shared_ptr<const Trace> without_onlookers_;
  const Snapshot now_;
  const bool disturbed_ = now_.timing.WhyDisturbed().has_value();
  BaselineResult result_;
  bool stores_timing_ = true;
  bool keeps_timing_ = false;
};

std::set<std::string> RegressedTiming(const BaselineResult& result) {
  std::set<std::string> names;
  for (const FigureVerdict& figure : result.comparison.figures) {
    if (figure.finding == Finding::kRegressed) names.insert(figure.name);
  }
  return names;
}

// Whether timing alone keeps it from a clear pass, for a reason that another process need not
// share.
bool MayBeBadLuck(const BaselineResult& result) {
  const Comparison& comparison = result.comparison;
  if (result.status != Status::kCompared || !comparison.structure.changes.empty()) return false;
  bool in_doubt = false;
  for (const FigureVerdict* verdict : comparison.Verdicts()) {
    if (verdict->finding == Finding::kRegressed && !verdict->kind) return false;
    const Reason code = verdict->code;
    const bool passing =
        code == Reason::kNoise || code == Reason::kBusyCpu || code == Reason::kColdCaches;
    in_doubt |= verdict->kind && (verdict->finding == Finding::kRegressed ||
                                  (verdict->finding == Finding::kUndecided && passing));
  }
  return in_doubt;
}

// A figure that is within its limit, but nearer to that than to the baseline, shows neither that
// another process's regression was real nor that it was bad luck.
bool LeavesInDoubt(const BaselineResult& result, const std::set<std::string>& suspects) {
  const std::vector<FigureVerdict>& figures = result.comparison.figures;
  return std::any_of(figures.begin(), figures.end(), [&](const FigureVerdict& figure) {
    return suspects.count(figure.name) != 0 && figure.now && figure.baseline && figure.limit &&
           std::abs(*figure.now - *figure.limit) < std::abs(*figure.now - *figure.baseline);
  });
}

std::optional<BaselineResult> TryToUse(const Trace& trace, const BaselineRequest& request) try {
  return BaselineUse(trace, request).Use();
} catch (const CannotJudge&) {
  return std::nullopt;
}

// All passes of a process share its luck, such as where its memory lies and which CPU core it has.
// So a timing figure fails only when it has regressed in two processes, or when no other is had.
BaselineResult MeasuredAgain(const Trace& trace, BaselineResult first,
                             const BaselineRequest& request) {
  constexpr int kMostMeasurements = 3;
  // These leave no candidate, since it is not yet known which of them counts.
  BaselineRequest on_trial = request;
  on_trial.candidate_folder.reset();
  std::set<std::string> suspects = RegressedTiming(first);
  std::shared_ptr<const Trace> chosen;
  Finding best = first.comparison.finding();
  int count = 1;
  for (bool settled = false; !settled && count < kMostMeasurements;) {
    std::optional<Trace> later = request.measure_again();
    if (!later || later->device.model != trace.device.model) break;
    const auto shared = std::make_shared<const Trace>(std::move(*later));
    const std::optional<BaselineResult> result = TryToUse(*shared, on_trial);
    // A test that does other work by itself has not been measured again.
    if (!result || !result->comparison.structure.changes.empty() ||
        result->now.timing.WhyDisturbed())
      break;
    ++count;
    bool confirmed = false;
    for (const std::string& name : RegressedTiming(*result))
      confirmed |= !suspects.insert(name).second;
    if (confirmed || result->comparison.finding() < best) chosen = shared;
    best = std::min(best, result->comparison.finding());
    settled = confirmed || !(MayBeBadLuck(*result) || LeavesInDoubt(*result, suspects));
  }
  BaselineResult result = chosen ? BaselineUse(*chosen, request).Use() : std::move(first);
  result.later_trace = chosen;
  result.measurements = count;
  return result;
}

}  // namespace

BaselineRequest WithSettings(BaselineRequest request, Run run) {
  request.strict = SwitchSetting("GPUEXPECT_STRICT") || request.strict;
  if (run == Run::kStored || request.mode == BaselineMode::kUpdate) return request;
  const bool update = SwitchSetting("GPUEXPECT_UPDATE");
  const bool collect = request.candidate_folder && SwitchSetting("GPUEXPECT_COLLECT");
  if (update && collect)
    throw Error("GPUEXPECT_UPDATE and GPUEXPECT_COLLECT are both set; choose one");
  if (update || collect) request.mode = update ? BaselineMode::kUpdate : BaselineMode::kCollect;
  return request;
}

BaselineResult CheckBaseline(const Trace& trace, const BaselineRequest& request) {
  CheckRules(request.rules);
  BaselineResult result = BaselineUse(trace, request).Use();
  if (request.measure_again && MayBeBadLuck(result))
    result = MeasuredAgain(trace, std::move(result), request);
  LeaveFigures(result.now, request.file);
  return result;
}

}  // namespace gpuexpect::detail
