#include "baseline/check.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <utility>

#include "baseline/candidates.h"
#include "baseline/store.h"

namespace gpuexpect::detail {
namespace {

using Status = BaselineResult::Status;

class BaselineUse {
 public:
  BaselineUse(const Trace& trace, const BaselineRequest& request)
      : request_(request), now_(TakeSnapshot(trace)) {
    result_.file = request.file;
    result_.model = now_.model;
    result_.now = WorthStoring(now_.timing);
    result_.gpu_shared = now_.timing.gpu_shared;
    result_.kernels = now_.kernels;
  }

  BaselineResult Run() && {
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
    const Finding worst_allowed = request_.strict ? Finding::kImproved : Finding::kUndecided;
    result_.passes =
        result_.status == Status::kCompared && result_.comparison.finding() <= worst_allowed;
    if (!request_.candidate_folder) return;
    Candidates().Clear();
    try {
      if (shows_a_change) LeaveCandidate(own, true);
    } catch (const Error& failure) {
      result_.candidate_error = failure.what();  // The verdict matters more than its by-product.
    }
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
    const Comparison& comparison = result_.comparison;
    // A rule may name a kernel that is gone, which the change of structure says better.
    if (comparison.structure.empty())
      CheckRules(request_.tolerances, now_.structure, now_.timing.measurements);
    if (!baseline) result_.status = Status::kMissing;

    const bool same_work = baseline && comparison.structure.empty();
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

  const BaselineRequest& request_;
  const Snapshot now_;
  BaselineResult result_;
  bool stores_timing_ = true;
  bool keeps_timing_ = false;
};

}  // namespace

BaselineResult CheckBaseline(const Trace& trace, const BaselineRequest& request) {
  return BaselineUse(trace, request).Run();
}

}  // namespace gpuexpect::detail
