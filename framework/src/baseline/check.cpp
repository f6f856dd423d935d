#include "baseline/check.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <utility>

#include "baseline/candidates.h"
#include "baseline/store.h"
#include "record/settings.h"
#include "trace/evidence.h"
#include "trace/ranges.h"

namespace gpuexpect::detail {
namespace {

using Status = BaselineResult::Status;
using Verdict = BaselineResult::Outcome;

class BaselineUse {
 public:
  BaselineUse(const Trace& trace, const BaselineRequest& request)
      : trace_(trace), request_(request), now_(TakeSnapshot(trace)) {
    result_.file = request.file;
    result_.model = now_.model;
    result_.now = WorthStoring(now_.timing);
    result_.gpu_shared = now_.timing.gpu_shared;
    result_.kernels = now_.kernels;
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
    return result_.kernels.why_no_counters ? Verdict::kHoldsWithoutCounters : Verdict::kHolds;
  }

  // An earlier release's baseline of unchanged code still passes. Returns whether it is one.
  bool MatchesByEarlierRules(const Baseline& baseline) {
    if (!baseline.by_earlier_rules || result_.comparison.structure.empty()) return false;
    const std::vector<Call>& calls = HeldPass(trace_).calls;
    std::shared_ptr<const Trace> narrower;
    if (std::any_of(calls.begin(), calls.end(), [](const Call& call) { return call.helps_scope; }))
      narrower = std::make_shared<const Trace>(WithoutHelpers(trace_));
    try {
      const Snapshot then = TakeSnapshot(narrower ? *narrower : trace_, ImpliedEdges::kKept);
      if (then.structure != baseline.StructureFor(then.model)) return false;
      result_.comparison = Compare(baseline, then, request_.tolerances);
      result_.kernels = then.kernels;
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
    Candidates().ClearOutdated(now_.structure, request_.program);
    // A run that is content with the shared file needs none of its own.
    if (shows_a_change || (own && !result_.gpu_shared)) LeaveCandidate(own, shows_a_change);
  }

  // Returns whether storing this run would make the baseline better.
  bool CompareWith(std::optional<Baseline> baseline) {
    const bool is_own = baseline.has_value();
    if (!baseline && request_.shared_file) {
      result_.file = *request_.shared_file;
      baseline = LoadBaseline(result_.file);
    }
    if (baseline) result_.comparison = Compare(*baseline, now_, request_.tolerances);
    const bool outdated = baseline && MatchesByEarlierRules(*baseline);
    const Comparison& comparison = result_.comparison;
    // A rule may name a kernel that is gone, which the change of structure says better.
    if (comparison.structure.empty())
      CheckRules(request_.tolerances, now_.structure, now_.timing.measurements);
    if (!baseline) result_.status = Status::kMissing;

    const bool same_work = baseline && comparison.structure.empty() && !outdated;
    // A test gives up timing by choice. A program that was held or sampled just cannot give any.
    const bool drops_timing = comparison.timing_missing && !now_.is_program;
    const bool new_timing = !result_.gpu_shared && comparison.TimingShowsAChange();
    // Figures that still hold may come from many processes, so one run does not replace them.
    const bool timing_holds = same_work && !drops_timing && !new_timing && is_own;
    stores_timing_ =
        !result_.gpu_shared && (!timing_holds || request_.mode == BaselineMode::kCollect);
    keeps_timing_ = timing_holds || (now_.is_program && result_.now.figures.empty());
    return !same_work || drops_timing || new_timing || comparison.KernelsShowAChange();
  }

  void RequireEvidence() const {
    if (result_.comparison.timing_missing) {
      throw CannotJudge(fmt::format(
          "the baseline has timing for {}, and the recording has no timed pass. {}", now_.model,
          now_.is_program
              ? "Give a run with --hold or --sample a baseline of its own"
              : "Record with timed passes, or update the baseline to check structure alone"));
    }
    if (result_.comparison.kernels.counters_missing) {
      throw CannotJudge(
          "the baseline has counters that the recording lacks. Record with "
          "experimental::WithCounters(), or update the baseline to do without");
    }
  }

  [[nodiscard]] Contribution ContributionOfRun() const {
    return {now_.model,           now_.structure, stores_timing_ ? result_.now : Measurements(),
            now_.kernels.kernels, keeps_timing_,  now_.kernels.why_no_counters.has_value()};
  }

  [[nodiscard]] OwnCandidates Candidates() const {
    return {request_.candidate_folder.value_or(kCandidateFolderName),
            std::filesystem::absolute(request_.file), now_.model};
  }

  void LeaveCandidate(const std::optional<Baseline>& own, bool shows_a_change) {
    const Candidate candidate{std::filesystem::absolute(request_.file), request_.project,
                              shows_a_change, ContributionOfRun()};
    result_.candidate = Candidates().Add(candidate, Updated(own, candidate.contribution));
  }

  const Trace& trace_;
  const BaselineRequest& request_;
  const Snapshot now_;
  BaselineResult result_;
  bool stores_timing_ = true;
  bool keeps_timing_ = false;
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
  return BaselineUse(trace, request).Use();
}

}  // namespace gpuexpect::detail
