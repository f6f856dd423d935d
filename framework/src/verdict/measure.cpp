#include "verdict/measure.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>

#include "analysis/timing/disturbance.h"
#include "analysis/timing/statistics.h"
#include "analysis/timing/timing.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/recurring.h"
#include "trace/select.h"
#include "verdict/host_work.h"
#include "verdict/op_labels.h"
#include "verdict/tolerances.h"
#include "verdict/work_times.h"

namespace gpuexpect::detail {
namespace {

constexpr double kMicrosecond = 1000;

// With every core busy, disturbance can reach half the passes.
constexpr double kHostPercentile = 100 * kTellingShare;

template <typename Measure>
Samples EachOf(const Passes& passes, Measure measure) {
  Samples samples;
  samples.reserve(passes.size());
  for (const Pass* pass : passes) samples.push_back(static_cast<double>(measure(*pass)));
  return samples;
}

template <typename Measure>
double MedianUs(const Passes& passes, Measure measure) {
  return Rounded(Median(EachOf(passes, measure)) / kMicrosecond);
}

template <typename Measure>
double HostTimeUs(const Passes& passes, Measure measure) {
  return Rounded(Percentile(EachOf(passes, measure), kHostPercentile) / kMicrosecond);
}

template <typename Keep>
std::vector<Index> OpsWhere(const Pass& pass, Keep keep) {
  std::vector<Index> ops;
  for (Index op = 0; op < SizeOf(pass.ops); ++op) {
    if (pass.InScope(pass.ops[op]) && keep(pass.ops[op])) ops.push_back(op);
  }
  return ops;
}

bool IsAny(const Op& /*op*/) { return true; }
bool IsKernel(const Op& op) { return op.kind == OperationKind::kKernel; }
bool IsCopy(const Op& op) { return op.kind == OperationKind::kCopy; }
bool IsUpload(const Op& op) { return op.direction == Direction::kHostToDevice; }
bool IsDownload(const Op& op) { return op.direction == Direction::kDeviceToHost; }
bool CrossesTheLink(const Op& op) { return op.CrossesTheLink(); }
bool IsOtherCopy(const Op& op) { return IsCopy(op) && !CrossesTheLink(op); }
bool StaysOnTheGpu(const Op& op) {
  return !IsCopy(op) || op.direction == Direction::kDeviceToDevice;
}

// The passes that have such work, since a body need not do the same in each run.
Passes With(Passes passes, bool (*keep)(const Op&)) {
  const auto lacks = [&](const Pass* pass) { return OpsWhere(*pass, keep).empty(); };
  passes.erase(std::remove_if(passes.begin(), passes.end(), lacks), passes.end());
  return passes;
}

// Keeps the passes that `disturbed` is not true of, if enough are. Returns whether too few are.
bool LeaveOut(Passes& passes, bool Conditions::* disturbed) {
  Passes kept;
  std::copy_if(passes.begin(), passes.end(), std::back_inserter(kept),
               [&](const Pass* pass) { return !(pass->conditions.*disturbed); });
  if (static_cast<double>(kept.size()) < kTellingShare * static_cast<double>(passes.size()))
    return true;
  passes = std::move(kept);
  return false;
}

// Whether two threads enqueue work at the same moment.
bool HasRacingThreads(const Pass* pass) {
  const Call* latest = nullptr;
  for (const Call& call : pass->calls) {
    if (call.out_of_scope || !MakesOperations(FactsOf(call).action)) continue;
    if (latest != nullptr && latest->thread != call.thread && call.start < latest->end) return true;
    latest = &call;
  }
  return false;
}

// In the passes that have any. None if the first few have none, since not every recording has more.
double UsualLaunches(Samples launches) {
  const auto first = std::find_if(launches.begin(), launches.end(), [](double n) { return n > 0; });
  if (first == launches.end() ||
      static_cast<std::size_t>(first - launches.begin()) >= kRunsThatCount)
    return 0;
  launches.erase(std::remove(launches.begin(), launches.end(), 0), launches.end());
  return Median(launches);
}

class Measurer {
 public:
  explicit Measurer(const Trace& trace)
      : trace_(trace), passes_(TimedPasses(trace)), host_work_(trace) {
    timing_.why_disturbed = WhyDisturbed(passes_);
    LeaveOut(passes_, &Conditions::throttled);
    calm_ = passes_;
    timing_.cpu_contended = LeaveOut(calm_, &Conditions::preempted);
    threads_race_ = std::any_of(passes_.begin(), passes_.end(), &HasRacingThreads);
  }

  Timing Measure() && {
    AddSlowRun();
    passes_ = With(passes_, &IsAny);
    calm_ = With(calm_, &IsAny);
    if (passes_.empty()) return {};
    if (calm_.empty()) calm_ = passes_;
    Calibrate();
    Add({FigureKind::kSpan}, SpanSamples(calm_, {}));
    AddHostTime();
    AddWorkTimes();
    AddLaunchLatency();
    AddGpuTime();
    AddRatios();
    return std::move(timing_);
  }

 private:
  [[nodiscard]] const Pass& first() const { return *passes_.front(); }

  [[nodiscard]] double BusyTimeUs(bool (*keep)(const Op&)) const {
    return MedianUs(calm_, [&](const Pass& pass) { return BusyTime(pass, OpsWhere(pass, keep)); });
  }

  Figure& Add(const FigureKey& key, Samples samples, Origins origins = {}) {
    for (double& sample : samples) sample /= IsRatio(key.kind) ? 1 : kMicrosecond;
    const bool follows_the_host =
        IsHostTime(key.kind) ||
        (threads_race_ && (key.kind == FigureKind::kSpan || IsRatio(key.kind)));
    const double percentile = IsRatio(key.kind) ? 100 - kHostPercentile : kHostPercentile;
    const double value =
        Rounded(follows_the_host ? Percentile(samples, percentile) : Median(samples));
    Figure& figure = timing_.measurements.figures[key];
    figure = {value, value, value, Rounded(Spread(samples))};
    timing_.origins[key] = std::move(origins);
    timing_.samples[key] = std::move(samples);
    return figure;
  }

  void Calibrate() {
    const auto usual = [&](Nanos Conditions::* time) {
      return MedianUs(passes_, [&](const Pass& pass) { return pass.conditions.*time; });
    };
    Calibration& calibration = timing_.measurements.calibration;
    calibration.gpu_mhz =
        Median(EachOf(passes_, [](const Pass& pass) { return pass.conditions.gpu_mhz; }));
    calibration.empty_kernel_us = usual(&Conditions::empty_kernel);
    calibration.reference_launch_us =
        HostTimeUs(passes_, [](const Pass& pass) { return pass.conditions.reference_launch; });
    calibration.reference_upload_us = usual(&Conditions::reference_upload);
    calibration.reference_download_us = usual(&Conditions::reference_download);
    calibration.reference_duplex_us = usual(&Conditions::reference_duplex);
    calibration.kernel_time_us = BusyTimeUs(&IsKernel);
    calibration.copy_time_us = BusyTimeUs(&CrossesTheLink);
    calibration.upload_time_us = BusyTimeUs(&IsUpload);
    calibration.download_time_us = BusyTimeUs(&IsDownload);
    calibration.device_copy_time_us = BusyTimeUs(&IsOtherCopy);
  }

  void AddHostTime() {
    Samples all;
    Samples in_launches;
    Samples paced;
    for (const Pass* pass : calm_) {
      const HostWorkTimes time = host_work_.TimeIn(*pass);
      all.push_back(static_cast<double>(time.all));
      in_launches.push_back(static_cast<double>(time.in_launches));
      paced.push_back(static_cast<double>(time.paced));
    }
    Calibration& calibration = timing_.measurements.calibration;
    calibration.call_time_us = Rounded(Percentile(in_launches, kHostPercentile) / kMicrosecond);
    calibration.paced_time_us = Rounded(Median(paced) / kMicrosecond);
    if (first().conditions.host_time > 0) Add({FigureKind::kHostTime}, all);
  }

  // A program's steps are not for this, since no other process can show that a slow one was chance.
  void AddSlowRun() {
    if (passes_.size() < kRunsThatCount || first().conditions.run_time == 0) return;
    std::vector<std::pair<Nanos, const Pass*>> runs;
    for (const Pass* pass : calm_) runs.emplace_back(host_work_.RunTime(*pass), pass);
    std::sort(runs.begin(), runs.end(), std::greater<>());
    const auto [time, slow] = runs[std::max<std::size_t>(runs.size() / kRunsThatCount, 1) - 1];
    const auto [usual_time, usual] = runs[runs.size() / 2];
    Add({FigureKind::kSlowRun}, {static_cast<double>(time)});
    if (static_cast<double>(time - usual_time) > kSlowRunUs * kMicrosecond)
      timing_.slow_part = WhatTakesLonger(*slow, *usual, (time - usual_time) / 2);
  }

  // Empty if no part takes that much longer in the slow pass.
  [[nodiscard]] std::string WhatTakesLonger(const Pass& slow, const Pass& usual,
                                            Nanos least) const {
    OpLabels label;
    std::map<std::string, Nanos> growth;
    for (const auto& [pass, sign] : {std::pair(&slow, 1), std::pair(&usual, -1)}) {
      growth["host code"] += sign * host_work_.TimeIn(*pass).all;
      for (const Index op : OpsWhere(*pass, &IsAny))
        growth[label(pass->ops[op])] += sign * (pass->ops[op].end - pass->ops[op].start);
    }
    const auto most = std::max_element(growth.begin(), growth.end(),
                                       [](auto& a, auto& b) { return a.second < b.second; });
    return most->second >= least ? most->first : "";
  }

  void AddGpuTime() {
    const Passes passes = With(calm_, &StaysOnTheGpu);
    if (passes.empty()) return;
    const auto ops = [](const Pass& pass) { return OpsWhere(pass, &StaysOnTheGpu); };
    const Samples busy =
        EachOf(passes, [&](const Pass& pass) { return BusyTime(pass, ops(pass)); });
    const Samples hidden = EachOf(passes, [&](const Pass& pass) {
      Nanos sum = 0;
      for (const Index op : ops(pass)) sum += pass.ops[op].end - pass.ops[op].start;
      return sum - BusyTime(pass, ops(pass));
    });
    Figure& figure = Add({FigureKind::kGpuTime}, busy);
    figure.launches = Median(EachOf(passes, [&](const Pass& pass) { return ops(pass).size(); }));
    figure.crowding = Rounded(Median(hidden) / std::max(1.0, Median(busy)));
  }

  void AddWorkTimes() {
    for (auto& [key, work] : TimesOfWork(passes_, FollowedPasses(trace_))) {
      // Where the count varies, each pass is scaled to the usual one.
      const double usual = UsualLaunches(work.launches);
      if (usual == 0) continue;
      Samples times;
      Samples crowding;
      for (std::size_t at = 0; at < passes_.size(); ++at) {
        if (work.launches[at] == 0) continue;
        times.push_back(work.times[at] * usual / work.launches[at]);
        crowding.push_back(work.crowded_times[at] / std::max(1.0, work.times[at]));
      }
      Figure& figure = Add(key, std::move(times), std::move(work.origins));
      figure.crowding = Rounded(Median(crowding));
      figure.launches = usual;
    }
  }

  void AddLaunchLatency() {
    if (With(calm_, &IsKernel).empty() || !HasEveryCall(first())) return;
    Origins origins;
    const Pass* held = FindDetailedPass(trace_);
    for (const Index op : held != nullptr ? OpsWhere(*held, &IsKernel) : std::vector<Index>())
      AddOrigin(origins, held->calls[held->ops[op].call]);
    const SelectorSpec kernels = ParseSelector("kernels");
    const auto latencies = [&](const Pass& pass) { return LaunchLatencySamples({&pass}, kernels); };
    const Passes passes = With(passes_, &IsKernel);
    // The launches of one pass rise and fall together, so a pass counts as one sample.
    Add({FigureKind::kLaunchLatency},
        EachOf(passes, [&](const Pass& pass) { return Median(latencies(pass)); }), origins);
  }

  void AddRatios() {
    const SelectorSpec kernels = ParseSelector("kernels");
    const Calibration& calibration = timing_.measurements.calibration;
    if (calibration.kernel_time_us == 0) return;
    const Passes with_kernels = With(calm_, &IsKernel);
    const Passes with_both = With(with_kernels, &IsCopy);
    if (!with_both.empty() && calibration.copy_time_us + calibration.device_copy_time_us > 0)
      Add({FigureKind::kOverlap}, OverlapSamples(with_both, ParseSelector("copies"), kernels));
    Add({FigureKind::kConcurrency}, ConcurrencySamples(with_kernels, kernels));
  }

  const Trace& trace_;
  Passes passes_;
  Passes calm_;  // Those that kept their CPU core, if enough did. The host paces their timelines.
  const HostWork host_work_;
  bool threads_race_ = false;  // Then how the host schedules them decides which work meets.
  Timing timing_;
};

}  // namespace

Timing MeasureTiming(const Trace& trace) {
  Timing timing = HasTiming(trace) ? Measurer(trace).Measure() : Timing();
  timing.measurements.driver_version = trace.device.driver_version;
  timing.measurements.cupti_version = trace.device.cupti_version;
  if (!trace.device.card.empty()) timing.measurements.cards = {trace.device.card};
  return timing;
}

Measurements WorthStoring(const Timing& timing, const std::set<std::string>& sites) {
  Measurements stored = timing.measurements;
  for (const auto& [key, figure] : timing.measurements.figures) {
    if ((key.kind == FigureKind::kSiteTime && sites.count(key.subject) == 0) ||
        (IsRatio(key.kind) &&
         figure.typical <= kClearly * DefaultTolerance(key, timing.measurements)))
      stored.figures.erase(key);
  }
  return stored;
}

bool IsSteady(const Trace& trace, std::size_t least_samples) {
  // With a standard error below this share of its tolerance, a figure moves more from one process
  // to the next, which no number of passes reduces.
  constexpr double kSteadyError = 0.2;
  const Timing run = MeasureTiming(trace);
  return std::all_of(run.samples.begin(), run.samples.end(), [&](const auto& entry) {
    const auto& [key, samples] = entry;
    const double error =
        run.measurements.figures.at(key).spread / std::sqrt(static_cast<double>(samples.size()));
    return key.kind == FigureKind::kSlowRun ||
           (samples.size() >= least_samples &&
            error <= kSteadyError * DefaultTolerance(key, run.measurements));
  });
}

}  // namespace gpuexpect::detail
