#include "verdict/baseline/check.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <utility>

#include "support/settings.h"
#include "support/spelling.h"
#include "verdict/baseline/candidates.h"
#include "verdict/baseline/processes.h"
#include "verdict/baseline/run_figures.h"
#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

using Status = BaselineResult::Status;
using Verdict = BaselineResult::Outcome;

std::string FirstDoubt(const Comparison& comparison) {
  if (!comparison.structure.changes.empty()) {
    const auto& [section, name] = comparison.structure.changes.front().key;
    return fmt::format("{} {}", Word(section), name);
  }
  for (const FigureVerdict* verdict : comparison.Verdicts()) {
    if (verdict->finding >= Finding::kImproved) return verdict->name;
  }
  return comparison.why_disturbed.value_or("");
}

class BaselineUse {
 public:
  BaselineUse(const Trace& trace, const BaselineRequest& request)
      : request_(request), processes_(trace) {
    result_.file = request.file;
    result_.now = processes_.first();
  }

  BaselineResult Use() && {
    const std::optional<Baseline> own = LoadBaselineIfAny(request_.file);
    may_take_more_ = request_.measure_again && request_.mode != BaselineMode::kCollect;
    CompareWith(own);
    while (may_take_more_ && WantsAnotherProcess()) {
      if (processes_.size() == 1) result_.first_doubt = FirstDoubt(result_.comparison);
      may_take_more_ = processes_.TakeAnother(request_.measure_again);
      CompareWith(own);
    }
    if (request_.mode == BaselineMode::kCheck) Check(own);
    if (request_.mode == BaselineMode::kUpdate) Update();
    if (request_.mode == BaselineMode::kCollect) Collect(own);
    result_.measurements = processes_.size();
    result_.why_not_stored = processes_.WhyDisturbed();
    result_.other_traces = processes_.traces();
    return std::move(result_);
  }

 private:
  // To confirm a change, and so that whatever is stored comes from a full set of processes.
  [[nodiscard]] bool WantsAnotherProcess() const {
    const Comparison& comparison = result_.comparison;
    if (comparison.timing_missing && request_.mode == BaselineMode::kCheck) return false;
    const auto is_open = [](const FigureVerdict& figure) {
      return figure.finding == Finding::kUndecided;
    };
    return !timing_holds_ || comparison.why_disturbed ||
           comparison.finding() == Finding::kRegressed ||
           std::any_of(comparison.figures.begin(), comparison.figures.end(), is_open) ||
           (request_.mode == BaselineMode::kUpdate && shows_a_change_);
  }

  void Check(const std::optional<Baseline>& own) {
    RequireEvidence();
    result_.outcome = OutcomeOfCheck();
    AddCodeReasons(stored_kernels_, result_.now.kernels, result_.comparison);
    if (!request_.candidate_folder) return;
    Candidates().Clear();
    try {
      if (shows_a_change_) LeaveCandidate(own);
    } catch (const Error& failure) {
      result_.candidate_error = failure.what();  // The verdict matters more than its by-product.
    }
  }

  [[nodiscard]] Verdict OutcomeOfCheck() const {
    const Finding finding = result_.comparison.finding();
    if (result_.status != Status::kCompared || finding == Finding::kRegressed)
      return Verdict::kFails;
    if (finding == Finding::kUndecided)
      return request_.strict ? Verdict::kFails : Verdict::kCannotJudge;
    return result_.now.kernels.why_no_counters ? Verdict::kHoldsWithoutCounters : Verdict::kHolds;
  }

  void Update() {
    const bool saved = ChangeBaseline(request_.file, [&](const std::optional<Baseline>& own) {
      CompareWith(own);  // Another process may have changed it meanwhile.
      const bool knows_more = !timing_holds_ && result_.comparison.processes > 0 &&
                              processes_.timed() > result_.comparison.processes;
      return shows_a_change_ || knows_more ? std::optional(Updated(own, ContributionOfRun()))
                                           : std::nullopt;
    });
    result_.status = saved ? Status::kUpdated : Status::kUpToDate;
    if (saved) result_.file = request_.file;
    if (request_.candidate_folder) Candidates().Clear();
  }

  void Collect(const std::optional<Baseline>& own) {
    result_.status = Status::kCollected;
    Candidates().ClearOutdated(CandidateOfRun(), request_.program);
    // A run that is content with the shared file needs none of its own.
    if (shows_a_change_ || (own && !processes_.WhyDisturbed())) LeaveCandidate(own);
  }

  void CompareWith(std::optional<Baseline> baseline) {
    is_own_ = baseline.has_value();
    if (!baseline && request_.shared_file) {
      result_.file = *request_.shared_file;
      baseline = LoadBaseline(result_.file);
    }
    result_.status = baseline ? Status::kCompared : Status::kMissing;
    if (baseline) {
      const bool in_all = may_take_more_ || processes_.timed() >= kProcesses;
      result_.comparison = processes_.Compare(*baseline, request_.rules,
                                              in_all ? Confirmed::kInAll : Confirmed::kInFewer);
      result_.without_helpers = processes_.matched_without_helpers();
      stored_kernels_ = std::move(baseline->kernels[result_.now.model]);
    }
    const Comparison& comparison = result_.comparison;
    const Snapshot& now = result_.now;
    // A rule may name a kernel that is gone, which the change of structure says better.
    if (!comparison.structure.Differs() && comparison.renames.empty())
      RequireRulesToMatch(request_.rules.figures, now.structure, now.timing.measurements);

    const bool same_work = baseline && comparison.structure.changes.empty() &&
                           comparison.renames.empty() && !result_.without_helpers;
    // A test gives up timing by choice. A program that was held or sampled just cannot give any.
    const bool drops_timing = comparison.timing_missing && !now.is_program;
    const bool is_update = request_.mode == BaselineMode::kUpdate;
    const bool new_timing =
        !processes_.WhyDisturbed() &&
        (comparison.TimingShowsAChange() || (is_update && comparison.figures_unchecked));
    const bool is_incomplete = is_update && request_.measure_again && comparison.processes > 0 &&
                               comparison.processes < kProcesses && !processes_.WhyDisturbed();
    timing_holds_ = same_work && !drops_timing && !new_timing && !is_incomplete;
    shows_a_change_ = !same_work || drops_timing || new_timing || comparison.ResourcesShowAChange();
  }

  void RequireEvidence() const {
    if (!result_.comparison.structure.changes.empty()) return;
    if (result_.comparison.timing_missing) {
      throw CannotJudge(fmt::format(
          "the baseline has timing for {}, and the recording has no timed pass. {}",
          result_.now.model,
          result_.now.is_program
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

  // Times that still hold are kept, so that small losses cannot add up from one update to the next.
  [[nodiscard]] Contribution ContributionOfRun() const {
    Contribution run = processes_.Contribute();
    AddMachineCode(result_.now.kernels, run.kernels);
    const bool holds = timing_holds_ && is_own_;
    run.keeps_timing =
        holds || (result_.now.is_program && result_.now.timing.measurements.figures.empty());
    if (holds && request_.mode != BaselineMode::kCollect) run.measurements = {};
    return run;
  }

  [[nodiscard]] OwnCandidates Candidates() const {
    return {request_.candidate_folder.value_or(kCandidateFolderName),
            std::filesystem::absolute(request_.file), result_.now.model};
  }

  [[nodiscard]] Candidate CandidateOfRun() const {
    return {std::filesystem::absolute(request_.file), request_.project, shows_a_change_,
            ContributionOfRun(), request_.rules};
  }

  void LeaveCandidate(const std::optional<Baseline>& own) {
    const Candidate candidate = CandidateOfRun();
    result_.candidate = Candidates().Add(candidate, Updated(own, candidate.contribution));
  }

  const BaselineRequest& request_;
  Processes processes_;
  BaselineResult result_;
  bool may_take_more_ = false;
  // Of the latest comparison.
  StoredKernels stored_kernels_;
  bool is_own_ = false;
  bool timing_holds_ = false;
  bool shows_a_change_ = false;  // Storing this run would make the baseline better.
};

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
  LeaveFigures(result.now, request.file);
  return result;
}

}  // namespace gpuexpect::detail
