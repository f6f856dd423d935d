#include "verdict/measure.h"

#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>

#include "analysis/timing/statistics.h"
#include "analysis/timing/timing.h"
#include "trace/evidence.h"
#include "trace/ranges.h"
#include "trace/select.h"
#include "verdict/host_pacing.h"
#include "verdict/op_labels.h"
#include "verdict/tolerances.h"

namespace gpuexpect::detail {
namespace {

constexpr double kMicrosecond = 1000;

// Disturbance only ever adds host time, and with every core busy it can reach half the passes.
constexpr double kHostPercentile = 25;

// A launch on an idle GPU starts in 2 us, and after another process's turn in 0.7 to 2.4 ms.
constexpr Nanos kLongestDelayAlone = 300'000;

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
bool CrossesTheLink(const Op& op) { return IsUpload(op) || IsDownload(op); }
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

// Keeps the passes that `disturbed` is not true of, if a quarter are. Returns whether fewer are.
bool LeaveOut(Passes& passes, bool Conditions::* disturbed) {
  Passes kept;
  std::copy_if(passes.begin(), passes.end(), std::back_inserter(kept),
               [&](const Pass* pass) { return !(pass->conditions.*disturbed); });
  if (kept.size() * 4 < passes.size()) return true;
  passes = std::move(kept);
  return false;
}

class Measurer {
 public:
  explicit Measurer(const Trace& trace)
      : trace_(trace), passes_(TimedPasses(trace)), pacing_(trace) {
    timing_.throttled = LeaveOut(passes_, &Conditions::throttled);
    calm_ = passes_;
    timing_.cpu_contended = LeaveOut(calm_, &Conditions::preempted);
  }

  Timing Measure() && {
    passes_ = With(passes_, &IsAny);
    calm_ = With(calm_, &IsAny);
    if (passes_.empty()) return {};
    if (calm_.empty()) calm_ = passes_;
    Calibrate();
    AddSpan(AddHostTime());
    AddKernelFigures();
    AddGpuTime();
    AddRatios();
    return std::move(timing_);
  }

 private:
  [[nodiscard]] const Pass& first() const { return *passes_.front(); }

  [[nodiscard]] double BusyTimeUs(bool (*keep)(const Op&)) const {
    return MedianUs(calm_, [&](const Pass& pass) { return BusyTime(pass, OpsWhere(pass, keep)); });
  }

  Figure& Add(FigureKind kind, Samples samples, Origins origins = {},
              const std::string& kernel = "") {
    for (double& sample : samples) sample /= IsRatio(kind) ? 1 : kMicrosecond;
    const FigureKey key{kind, kernel};
    timing_.origins[key] = std::move(origins);
    timing_.samples[key] = samples;
    return timing_.measurements.figures[key] = {
               Rounded(IsHostTime(kind) ? Percentile(samples, kHostPercentile) : Median(samples)),
               Rounded(Spread(samples)), samples.size()};
  }

  void Calibrate() {
    Calibration& calibration = timing_.measurements.calibration;
    calibration.reference_launch_us =
        HostTimeUs(passes_, [](const Pass& pass) { return pass.conditions.reference_launch; });
    calibration.gpu_mhz =
        Median(EachOf(passes_, [](const Pass& pass) { return pass.conditions.gpu_mhz; }));
    calibration.copy_time_us = BusyTimeUs(&CrossesTheLink);
    calibration.upload_time_us = BusyTimeUs(&IsUpload);
    calibration.download_time_us = BusyTimeUs(&IsDownload);
    calibration.chunks = static_cast<double>(
        std::max(OpsWhere(first(), &IsUpload).size(), OpsWhere(first(), &IsDownload).size()));
    calibration.kernel_time_us = BusyTimeUs(&IsKernel);
    calibration.device_copy_time_us = BusyTimeUs(&IsOtherCopy);
    calibration.empty_kernel_us =
        MedianUs(passes_, [](const Pass& pass) { return pass.conditions.empty_kernel; });
    const Samples delays =
        EachOf(passes_, [](const Pass& pass) { return pass.conditions.reference_delay; });
    const auto delayed = std::count_if(delays.begin(), delays.end(),
                                       [](double delay) { return delay > kLongestDelayAlone; });
    if (static_cast<std::size_t>(delayed) * 4 > passes_.size())
      timing_.others_turn_us = Percentile(delays, 100) / kMicrosecond;
  }

  [[nodiscard]] Nanos TimeInCalls(const Pass& pass, bool that_wait) const {
    Nanos time = 0;
    for (const Call& call : pass.calls) {
      const bool waits = pacing_.gives_host_time() && pacing_.MayWait(call);
      if (!call.out_of_scope && waits == that_wait) time += call.end - call.start;
    }
    return time;
  }

  // Returns the most of the span that the host can have paced, in microseconds.
  double AddHostTime() {
    double& call_time = timing_.measurements.calibration.call_time_us;
    call_time = HostTimeUs(calm_, [&](const Pass& pass) { return TimeInCalls(pass, false); });
    timing_.other_call_time_us = call_time;
    if (!pacing_.gives_host_time() || first().conditions.host_time == 0)
      return MedianUs(calm_, [&](const Pass& pass) { return pacing_.TimeWithoutWaits(pass); });
    const Samples samples = EachOf(calm_, [&](const Pass& pass) {
      return std::max<Nanos>(0, pass.conditions.host_time - TimeInCalls(pass, true));
    });
    return Add(FigureKind::kHostTime, samples).centre;
  }

  void AddSpan(double host_time_us) {
    // Work also starts promptly after the host has waited, and that time is the GPU's.
    timing_.measurements.calibration.paced_time_us =
        std::min(host_time_us, MedianUs(calm_, &PacedTime));
    Add(FigureKind::kSpan, SpanSamples(calm_, {}));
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
    Figure& figure = Add(FigureKind::kGpuTime, busy);
    figure.launches = Median(EachOf(passes, [&](const Pass& pass) { return ops(pass).size(); }));
    figure.crowding = Rounded(Median(hidden) / std::max(1.0, Median(busy)));
  }

  void AddKernelFigures() {
    struct Kernel {
      Samples times;
      Samples crowded_times;
      Samples launches;
      Origins origins;
    };
    OpLabels label;
    std::map<std::string, Kernel> kernels;
    for (std::size_t at = 0; at < passes_.size(); ++at) {
      const Pass& pass = *passes_[at];
      const std::vector<Index> ops = OpsWhere(pass, &IsKernel);
      const std::vector<Nanos> crowded = TimesAlongsideAnother(pass, ops);
      for (std::size_t nth = 0; nth < ops.size(); ++nth) {
        const Op& op = pass.ops[ops[nth]];
        Kernel& kernel = kernels[label(op)];
        kernel.times.resize(passes_.size());
        kernel.crowded_times.resize(passes_.size());
        kernel.launches.resize(passes_.size());
        kernel.times[at] += static_cast<double>(op.end - op.start);
        kernel.crowded_times[at] += static_cast<double>(crowded[nth]);
        ++kernel.launches[at];
      }
    }
    Origins launches;
    const Pass* held = FindDetailedPass(trace_);
    for (const Index op : held != nullptr ? OpsWhere(*held, &IsKernel) : std::vector<Index>()) {
      const Call& call = held->calls[held->ops[op].call];
      AddOrigin(launches, call);
      const auto found = kernels.find(label(held->ops[op]));
      if (found != kernels.end()) AddOrigin(found->second.origins, call);
    }
    for (const auto& [name, kernel] : kernels) {
      // Where the count varies, each pass is scaled to the usual one.
      const double usual = Median(kernel.launches);
      Samples times;
      for (std::size_t at = 0; at < passes_.size(); ++at) {
        if (kernel.launches[at] > 0)
          times.push_back(kernel.times[at] * usual / kernel.launches[at]);
      }
      if (usual == 0) continue;
      Figure& figure = Add(FigureKind::kKernelTime, times, kernel.origins, name);
      figure.crowding = Rounded(Median(kernel.crowded_times) / std::max(1.0, Median(kernel.times)));
      figure.launches = usual;
    }
    if (!With(calm_, &IsKernel).empty() && HasEveryCall(first())) AddLaunchLatency(launches);
  }

  void AddLaunchLatency(const Origins& origins) {
    const SelectorSpec kernels = ParseSelector("kernels");
    const auto latencies = [&](const Pass& pass) { return LaunchLatencySamples({&pass}, kernels); };
    const Passes passes = With(passes_, &IsKernel);
    timing_.other_call_time_us = HostTimeUs(With(calm_, &IsKernel), [&](const Pass& pass) {
      const Samples each = latencies(pass);
      return static_cast<double>(TimeInCalls(pass, false)) -
             std::accumulate(each.begin(), each.end(), 0.0);
    });
    // The launches of one pass rise and fall together, so a pass counts as one sample.
    Add(FigureKind::kLaunchLatency,
        EachOf(passes, [&](const Pass& pass) { return Median(latencies(pass)); }), origins)
        .launches =
        Median(EachOf(passes, [&](const Pass& pass) { return latencies(pass).size(); }));
  }

  void AddRatios() {
    const SelectorSpec kernels = ParseSelector("kernels");
    const Calibration& calibration = timing_.measurements.calibration;
    if (calibration.kernel_time_us == 0) return;
    const Passes with_kernels = With(calm_, &IsKernel);
    const Passes with_both = With(with_kernels, &IsCopy);
    if (!with_both.empty() && calibration.copy_time_us + calibration.device_copy_time_us > 0)
      Add(FigureKind::kOverlap, OverlapSamples(with_both, ParseSelector("copies"), kernels));
    Add(FigureKind::kConcurrency, ConcurrencySamples(with_kernels, kernels));
  }

  const Trace& trace_;
  Passes passes_;
  Passes calm_;  // Those that kept their CPU core, if enough did. The host paces their timelines.
  const HostPacing pacing_;
  Timing timing_;
};

}  // namespace

std::optional<std::string> Timing::WhyDisturbed() const {
  if (others_turn_us) return "the GPU is shared with another process";
  if (throttled) return "the GPU is throttled, and its clock did not recover";
  return std::nullopt;
}

Timing MeasureTiming(const Trace& trace) {
  Timing timing = HasTiming(trace) ? Measurer(trace).Measure() : Timing();
  timing.measurements.driver_version = trace.device.driver_version;
  timing.measurements.cupti_version = trace.device.cupti_version;
  return timing;
}

Measurements WorthStoring(const Timing& timing) {
  Measurements stored = timing.measurements;
  for (const auto& [key, figure] : timing.measurements.figures) {
    if (IsRatio(key.kind) &&
        figure.centre <= 2 * DefaultTolerance(key, timing.measurements, stored.calibration).amount)
      stored.figures.erase(key);
  }
  return stored;
}

bool IsSteady(const Trace& trace, std::size_t least_samples) {
  // Below this share of its tolerance, a figure's sampling error is smaller than what it moves by
  // between processes, which no number of passes reduces.
  constexpr double kSteadyError = 1.0 / 8;
  const Measurements run = MeasureTiming(trace).measurements;
  return std::all_of(run.figures.begin(), run.figures.end(), [&](const auto& entry) {
    const auto& [key, figure] = entry;
    return figure.samples >= least_samples &&
           SamplingError(figure) <=
               kSteadyError * DefaultTolerance(key, run, run.calibration).At(figure.centre);
  });
}

double SamplingError(const Figure& figure) {
  constexpr double kOverErrorOfMean =
      1.3;  // Of normal data: 1.25 for a median, 1.36 for a quartile.
  return kOverErrorOfMean * figure.spread /
         std::sqrt(std::max(1.0, static_cast<double>(figure.samples)));
}

}  // namespace gpuexpect::detail
