#include "baseline/measure.h"

#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <optional>
#include <set>

#include "analysis/statistics.h"
#include "analysis/timing.h"
#include "analysis/waits.h"
#include "baseline/op_labels.h"
#include "trace/evidence.h"
#include "trace/select.h"

namespace gpuexpect::detail {
namespace {

constexpr double kMicrosecond = 1000;

// The default tolerances. docs/timing.md lists them.
// A kernel's is half of the 5% that must be caught, since two cards of one model differ by up to
// 2%.
constexpr double kKernelShare = 0.025;
constexpr double kKernelAmountUs = 1;
constexpr double kKernelAmountPerLaunchUs = 0.1;
constexpr double kCrowdedKernelAmountUs = 2;
constexpr Tolerance kLaunchTolerance{0.4, 1.5};
constexpr double kColdLaunchShare =
    0.2;  // Spread over the launches of a pass, whose first varies most.
constexpr Tolerance kHostTolerance{0.6, 5};
constexpr Tolerance kSpanTolerance{0.1, 10};
constexpr double kRatioAmount = 0.05;
constexpr double kLaunchJitterUs = 8;

// Disturbance only ever adds host time, and with every core busy it can reach half the passes.
constexpr double kHostPercentile = 25;

// Work that starts this soon after its call was waiting for the host and for nothing else.
constexpr Nanos kPromptStart = 10'000;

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

bool IsKernel(const Op& op) { return op.kind == OperationKind::kKernel; }
bool IsCopy(const Op& op) { return op.kind == OperationKind::kCopy; }
bool IsUpload(const Op& op) { return op.direction == Direction::kHostToDevice; }
bool IsDownload(const Op& op) { return op.direction == Direction::kDeviceToHost; }
bool CrossesTheLink(const Op& op) { return IsUpload(op) || IsDownload(op); }

// From the first operation's start to that of the last one that was waiting for the host.
Nanos PacedTime(const Pass& pass) {
  Nanos first = std::numeric_limits<Nanos>::max();
  Nanos last_prompt = 0;
  for (const Op& op : pass.ops) {
    if (!pass.InScope(op)) continue;
    first = std::min(first, op.start);
    if (op.start - pass.calls[op.call].end < kPromptStart)
      last_prompt = std::max(last_prompt, op.start);
  }
  return std::max<Nanos>(0, last_prompt - first);
}

// The names of the calls in which the host waits for the GPU. Nothing if the host's own time cannot
// be told from its waiting.
std::optional<std::set<std::string>> WaitingCalls(const Trace& trace) {
  const Pass* held = FindPass(trace, PassKind::kHeld);
  if (held == nullptr) return std::nullopt;
  const auto on_other_thread = [](const Call& call) { return call.thread != 0; };
  if (std::any_of(held->calls.begin(), held->calls.end(), on_other_thread)) return std::nullopt;
  std::set<std::string> names;
  for (const HostWait& wait : FindWaits(*held)) {
    const WaitKind kind = wait.kind;
    if (kind == WaitKind::kHostCode || kind == WaitKind::kPoll || kind == WaitKind::kQueueFull)
      return std::nullopt;
    const bool only_once = kind == WaitKind::kModuleLoad || kind == WaitKind::kLocalMemory;
    if (!only_once) names.insert(wait.call->name.str());
  }
  return names;
}

class Measurer {
 public:
  explicit Measurer(const Trace& trace) : trace_(trace), passes_(TimedPasses(trace)) {
    std::copy_if(passes_.begin(), passes_.end(), std::back_inserter(calm_),
                 [](const Pass* pass) { return !pass->conditions.preempted; });
    timing_.cpu_contended = calm_.size() * 4 < passes_.size();
    if (timing_.cpu_contended) calm_ = passes_;
  }

  Timing Measure() && {
    if (Select(first(), {}).empty()) return {};
    Calibrate();
    AddSpan(AddHostTime());
    if (!OpsWhere(first(), &IsKernel).empty()) {
      AddKernelFigures();
      AddRatios();
    }
    return std::move(timing_);
  }

 private:
  [[nodiscard]] const Pass& first() const { return *passes_.front(); }

  [[nodiscard]] double BusyTimeUs(bool (*keep)(const Op&)) const {
    return MedianUs(calm_, [&](const Pass& pass) { return BusyTime(pass, OpsWhere(pass, keep)); });
  }

  Figure& Add(FigureKind kind, Samples samples, FigureNotes notes, const std::string& kernel = "") {
    for (double& sample : samples) sample /= IsRatio(kind) ? 1 : kMicrosecond;
    const FigureKey key{kind, kernel};
    timing_.notes[key] = std::move(notes);
    const bool on_host = kind == FigureKind::kHostTime || kind == FigureKind::kLaunchLatency;
    return timing_.measurements.figures[key] = {
               Rounded(on_host ? Percentile(samples, kHostPercentile) : Median(samples)),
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
    const auto delayed = std::count_if(passes_.begin(), passes_.end(), [](const Pass* pass) {
      return pass->conditions.reference_delay > kLongestDelayAlone;
    });
    timing_.gpu_shared = static_cast<std::size_t>(delayed) * 4 > passes_.size();
  }

  [[nodiscard]] Nanos TimeInCalls(const Pass& pass, bool that_wait) const {
    Nanos time = 0;
    for (const Call& call : pass.calls) {
      const bool waits = waiting_ && waiting_->count(call.name.str()) != 0;
      if (!call.out_of_scope && waits == that_wait) time += call.end - call.start;
    }
    return time;
  }

  // Returns the host's time in microseconds, or that of its calls if it is not known.
  double AddHostTime() {
    waiting_ = WaitingCalls(trace_);
    double& call_time = timing_.measurements.calibration.call_time_us;
    call_time = HostTimeUs(calm_, [&](const Pass& pass) { return TimeInCalls(pass, false); });
    timing_.other_call_time_us = call_time;
    if (!waiting_ || first().conditions.host_time == 0) return call_time;
    const Samples samples = EachOf(calm_, [&](const Pass& pass) {
      return std::max<Nanos>(0, pass.conditions.host_time - TimeInCalls(pass, true));
    });
    return Add(FigureKind::kHostTime, samples, {kHostTolerance, {}}).centre;
  }

  void AddSpan(double host_time_us) {
    const Samples spans = SpanSamples(calm_, {});
    // Work also starts promptly after the host has waited, and that time is the GPU's.
    const double paced_us = std::min(host_time_us, MedianUs(calm_, &PacedTime));
    timing_.measurements.calibration.paced_time_us = paced_us;
    const double paced_share = paced_us * kMicrosecond / std::max(1.0, Median(spans));
    Add(FigureKind::kSpan, spans,
        {{kSpanTolerance.share + (paced_share * kHostTolerance.share), kSpanTolerance.amount}, {}});
  }

  void AddKernelFigures() {
    struct Kernel {
      Samples times;
      Samples crowded_times;
      double launches = 0;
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
        kernel.times[at] += static_cast<double>(op.end - op.start);
        kernel.crowded_times[at] += static_cast<double>(crowded[nth]);
        kernel.launches += at == 0 ? 1 : 0;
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
      const double crowding =
          Rounded(Median(kernel.crowded_times) / std::max(1.0, Median(kernel.times)));
      const double amount = kKernelAmountUs + (kKernelAmountPerLaunchUs * kernel.launches) +
                            (kCrowdedKernelAmountUs * crowding);
      Add(FigureKind::kKernelTime, kernel.times, {{kKernelShare, amount}, kernel.origins}, name)
          .crowding = crowding;
    }
    if (HasEveryCall(first())) AddLaunchLatency(launches);
  }

  void AddLaunchLatency(const Origins& origins) {
    const SelectorSpec kernels = ParseSelector("kernels");
    const auto latencies = [&](const Pass& pass) { return LaunchLatencySamples({&pass}, kernels); };
    timing_.launches = static_cast<double>(latencies(first()).size());
    timing_.other_call_time_us = HostTimeUs(calm_, [&](const Pass& pass) {
      const Samples each = latencies(pass);
      return static_cast<double>(TimeInCalls(pass, false)) -
             std::accumulate(each.begin(), each.end(), 0.0);
    });
    // The launches of one pass rise and fall together, so a pass counts as one sample.
    Add(FigureKind::kLaunchLatency,
        EachOf(passes_, [&](const Pass& pass) { return Median(latencies(pass)); }),
        {{kLaunchTolerance.share + (kColdLaunchShare / timing_.launches), kLaunchTolerance.amount},
         origins});
  }

  void AddRatios() {
    const auto add = [&](FigureKind kind, double work_us, auto measure) {
      if (work_us == 0) return;
      Add(kind, measure(), {{0, std::max(kRatioAmount, kLaunchJitterUs / work_us)}, {}});
    };
    const SelectorSpec kernels = ParseSelector("kernels");
    const SelectorSpec copies = ParseSelector("copies");
    const double kernel_time = timing_.measurements.calibration.kernel_time_us;
    const double copy_time = BusyTimeUs(&IsCopy);
    add(FigureKind::kOverlap, std::min(kernel_time, copy_time),
        [&] { return OverlapSamples(calm_, copies, kernels); });
    add(FigureKind::kConcurrency, kernel_time, [&] { return ConcurrencySamples(calm_, kernels); });
  }

  const Trace& trace_;
  Passes passes_;
  Passes calm_;  // Those that kept their CPU core, if enough did. The host paces their timelines.
  std::optional<std::set<std::string>> waiting_;  // See WaitingCalls.
  Timing timing_;
};

}  // namespace

void AddOrigin(Origins& origins, const Call& call) {
  const auto same_stack = [&](const Call* other) { return other->stack == call.stack; };
  if (std::none_of(origins.begin(), origins.end(), same_stack)) origins.push_back(&call);
}

Timing MeasureTiming(const Trace& trace) {
  Timing timing = HasTiming(trace) ? Measurer(trace).Measure() : Timing();
  timing.measurements.driver_version = trace.device.driver_version;
  timing.measurements.cupti_version = trace.device.cupti_version;
  return timing;
}

Measurements WorthStoring(const Timing& timing) {
  Measurements stored = timing.measurements;
  for (const auto& [key, notes] : timing.notes) {
    if (IsRatio(key.kind) && stored.figures.at(key).centre <= 2 * notes.tolerance.amount)
      stored.figures.erase(key);
  }
  return stored;
}

bool IsSteady(const Trace& trace, std::size_t least_samples) {
  // Below this share of its tolerance, a figure's sampling error is smaller than what it moves by
  // between processes, which no number of passes reduces.
  constexpr double kSteadyError = 1.0 / 8;
  const Timing timing = MeasureTiming(trace);
  const auto& figures = timing.measurements.figures;
  return std::all_of(figures.begin(), figures.end(), [&](const auto& entry) {
    const auto& [key, figure] = entry;
    return figure.samples >= least_samples &&
           SamplingError(figure) <= kSteadyError * timing.notes.at(key).tolerance.At(figure.centre);
  });
}

double SamplingError(const Figure& figure) {
  constexpr double kOverErrorOfMean =
      1.3;  // Of normal data: 1.25 for a median, 1.36 for a quartile.
  return kOverErrorOfMean * figure.spread /
         std::sqrt(std::max(1.0, static_cast<double>(figure.samples)));
}

}  // namespace gpuexpect::detail
