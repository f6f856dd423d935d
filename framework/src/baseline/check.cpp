#include "baseline/check.h"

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
    Candidates().ClearOutdated(now_.structure);
    // A run that is content with the shared file needs none of its own.
    if (shows_a_change || (own && !result_.gpu_shared)) LeaveCandidate(own, shows_a_change);
  }

  // Returns whether storing this run would make the baseline better.
  bool CompareWith(std::optional<Baseline> baseline) {
    if (!baseline && request_.shared_file) {
      result_.file = *request_.shared_file;
      baseline = LoadBaseline(result_.file);
    }
    // Giving up timing is a change that can be stored, although it cannot be checked.
    const bool drops_timing = baseline && request_.mode != BaselineMode::kCheck &&
                              result_.now.figures.empty() &&
                              baseline->measurements.count(now_.model) != 0;
    if (baseline && !drops_timing)
      result_.comparison = Compare(*baseline, now_, request_.tolerances);
    // A rule may name a kernel that is gone, which the change of structure says better.
    if (result_.comparison.structure.empty())
      CheckRules(request_.tolerances, now_.timing.measurements);
    if (!baseline) result_.status = Status::kMissing;
    if (!baseline || drops_timing || !result_.comparison.structure.empty()) return true;
    return !result_.gpu_shared && result_.comparison.ShowsAChange();
  }

  [[nodiscard]] Contribution ContributionOfRun() const {
    return {now_.model, now_.structure, result_.gpu_shared ? Measurements() : result_.now};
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
};

}  // namespace

BaselineResult CheckBaseline(const Trace& trace, const BaselineRequest& request) {
  return BaselineUse(trace, request).Run();
}

}  // namespace gpuexpect::detail
