#include <gpuexpect/detail/timed_runs.h>

#include <algorithm>

#include "analysis/timing/statistics.h"
#include "analysis/timing/timing.h"
#include "capture/capture.h"
#include "record/history.h"
#include "record/only_recording.h"
#include "record/runner.h"
#include "support/settings.h"
#include "trace/evidence.h"
#include "trace/select.h"

namespace gpuexpect::detail {
namespace {

// Enough to make the cost of switching tracing on small, and few enough to keep memory flat.
constexpr std::int64_t kPassesPerBatch = 200;

class Tally {
 public:
  void Add(const Pass& pass) {
    constexpr double kMicrosecond = 1e3;
    constexpr double kSecond = 1e9;
    RequireEvidence(pass, Evidence::kRecords);
    const std::vector<Index> all = Select(pass, {});
    if (all.empty()) throw CannotJudge("the body put no work on the GPU");
    const std::vector<Index> kernels = Select(pass, kernels_);
    const std::vector<Index> copies = Select(pass, copies_);
    gpu_seconds_.push_back(static_cast<double>(BusyTime(pass, all)) / kSecond);
    // Every counter is always there, because the CSV reporter needs the same ones in each row.
    samples_["kernels"].push_back(static_cast<double>(kernels.size()));
    samples_["copies"].push_back(static_cast<double>(copies.size()));
    samples_["memsets"].push_back(static_cast<double>(all.size() - kernels.size() - copies.size()));
    samples_["span_us"].push_back(SpanSamples({&pass}, {}).front() / kMicrosecond);
    samples_["overlap"].push_back(MeasureOverlap(pass, copies, kernels).Ratio().value_or(0));
    samples_["launch_latency_us"].push_back(
        kernels.empty() ? 0 : Median(LaunchLatencySamples({&pass}, kernels_)) / kMicrosecond);
  }

  TimedRuns Finish() && {
    TimedRuns runs{"", std::move(gpu_seconds_), {}};
    for (const auto& [name, samples] : samples_) runs.counters[name] = Median(samples);
    return runs;
  }

 private:
  SelectorSpec kernels_ = ParseSelector("kernels");
  SelectorSpec copies_ = ParseSelector("copies");
  std::vector<double> gpu_seconds_;
  std::map<std::string, Samples> samples_;
};

TimedRuns TimeOrThrow(const RecordPlan& plan, const std::function<void()>& body,
                      std::int64_t count) {
  const OnlyRecording only_recording;
  BodyRunner runner(body, plan);
  for (int pass = 0; pass < plan.warmup_passes; ++pass) runner.RunUntraced();
  Tally tally;
  for (std::int64_t left = count; left > 0; left -= kPassesPerBatch) {
    for (std::int64_t pass = 0; pass < std::min(left, kPassesPerBatch); ++pass)
      runner.RunTimed(Calibrated::kNo);
    const std::vector<Pass> batch = runner.TakeTimed();
    History::Get().AddKernels(batch.front());
    for (const Pass& pass : batch) tally.Add(pass);
  }
  return std::move(tally).Finish();
}

std::string UnlessRequired(const std::string& reason) {
  if (const auto failure = FailureUnder(kRequireGpu, reason)) throw Error(*failure);
  return "gpuexpect: " + reason;
}

}  // namespace

std::string WhyNoTimedRuns() {
  if (const auto reason = WhyNoGpu()) return UnlessRequired("no GPU can be used: " + *reason);
  const std::optional<std::string> reason = WhyNoTracing();
  return reason ? UnlessRequired(*reason) : "";
}

TimedRuns TimeRuns(const Options& options, const std::function<void()>& body, std::int64_t count) {
  const RecordPlan& plan = PlanOf(options);
  if (plan.cold || plan.once || plan.timed_passes) {
    throw Error(
        "Google Benchmark chooses how often the body runs, so Benchmark takes none of Passes(), "
        "Cold() and Once()");
  }
  if (std::string error = WhyNoTimedRuns(); !error.empty()) return {std::move(error), {}, {}};
  try {
    return TimeOrThrow(plan, body, count);
  } catch (const CannotJudge& error) {
    return {UnlessRequired(error.what()), {}, {}};
  }
}

}  // namespace gpuexpect::detail
