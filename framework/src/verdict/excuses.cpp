#include "verdict/excuses.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

// The most that each cause excuses, as a factor on the time that it affects.
constexpr double kSlowestHost = 4;
constexpr double kSlowestLink = 2;  // One generation of PCIe, or half its lanes.
constexpr double kSlowestClock = 2;
constexpr double kBusiestCpu = 3;
constexpr double kColdestCaches = 2;
constexpr double kUnknownHost = 3;

// Measured clocks differ by up to 1.2% between processes, and kernel times with them.
constexpr double kClockJitter = 0.015;

// With no calibration, as shares: of a kernel's own time, of all GPU time, and of a ratio.
constexpr double kUnknownKernelSlowdown = 0.2;
constexpr double kUnknownGpuSlowdown = 0.02;
constexpr double kUnknownRatioLoss = 0.1;

// Anything from nothing to `amount`.
Shift UpTo(double amount) { return {std::min(0.0, amount), std::max(0.0, amount)}; }

// Of uploads, downloads and kernels, one that is nearly as busy as the busiest builds up a backlog,
// and work that is otherwise exposed hides behind that. Returns how much the backlog has changed.
double BacklogChangeUs(const Calibration& then, const Calibration& now) {
  constexpr double kNearlyAsBusy = 0.87;
  constexpr std::array kResources{&Calibration::upload_time_us, &Calibration::download_time_us,
                                  &Calibration::kernel_time_us};
  const auto busiest = *std::max_element(kResources.begin(), kResources.end(),
                                         [&](auto a, auto b) { return then.*a < then.*b; });
  double change = 0;
  for (const auto other : kResources) {
    if (then.*other < kNearlyAsBusy * then.*busiest && now.*other < kNearlyAsBusy * now.*busiest)
      continue;
    change =
        std::max(change, std::abs((now.*busiest - now.*other) - (then.*busiest - then.*other)));
  }
  return change;
}

double LaunchesOf(const Measurements& run, FigureKind kind) {
  return ValueOrEmpty(run.figures, {kind}).launches;
}

class Excuses {
 public:
  Excuses(const FigureKey& key, const Measurements& baseline, const Timing& timing)
      : kind_(key.kind),
        baseline_(baseline),
        timing_(timing),
        then_(baseline.calibration),
        now_(timing.measurements.calibration),
        before_(baseline.figures.at(key)),
        after_(timing.measurements.figures.at(key)) {}

  std::vector<Excuse> For(const OtherWork& work) && {
    AddLaunchCount(work);
    AddCrowding();
    AddSharedGpu();
    if (!IsCalibrated(then_) || !IsCalibrated(now_)) {
      AddNoCalibration();
      return std::move(excuses_);
    }
    AddHostSpeed();
    AddGpuSpeed();
    if (!work.transfers) AddLink();
    AddBusyCpu();
    AddColdCaches();
    return std::move(excuses_);
  }

 private:
  void Add(Reason reason, Shift shift, std::string text) {
    if (shift.least != 0 || shift.most != 0) excuses_.push_back({reason, shift, std::move(text)});
  }

  [[nodiscard]] bool OnGpu() const { return kind_ >= FigureKind::kGpuTime; }
  [[nodiscard]] bool OnHost() const { return IsHostTime(kind_); }
  [[nodiscard]] double HostSlowdown() const {
    return std::min(kSlowestHost, now_.reference_launch_us / then_.reference_launch_us);
  }

  // What it does to the figure if the work that the host paces starts this much later.
  [[nodiscard]] double EffectOfLateness(double us) const {
    // A late kernel both shortens the time side by side and lengthens the whole.
    if (kind_ == FigureKind::kConcurrency) return -2 * us / std::max(1.0, then_.kernel_time_us);
    if (kind_ == FigureKind::kOverlap) return -us / ShorterSideUs();
    return kind_ == FigureKind::kSpan ? us : 0;
  }
  [[nodiscard]] double ShorterSideUs() const {
    return std::max(1.0, then_.copy_time_us > 0 ? std::min(then_.kernel_time_us, then_.copy_time_us)
                                                : then_.kernel_time_us);
  }

  void AddLaunchCount(const OtherWork& work) {
    // The same work may be split differently, or each launch may do what it did before.
    if (kind_ == FigureKind::kKernelTime && before_.launches > 0) {
      Add(Reason::kLaunchCount, UpTo(before_.centre * ((after_.launches / before_.launches) - 1)),
          fmt::format("its launches went from {} to {}", before_.launches, after_.launches));
    } else if (!IsRatio(kind_) && kind_ != FigureKind::kLaunchLatency) {
      Add(Reason::kLaunchCount, UpTo(before_.centre * work.tolerated_growth),
          fmt::format("a count grew by {:.3g}%, within its tolerance",
                      100 * work.tolerated_growth));
    }
  }

  // The host and the link decide which kernels meet. Two that meet share the GPU, so each may run
  // at half speed. A gain from meeting less is allowed in full, which hides no regression.
  void AddCrowding() {
    if (!OnGpu()) return;
    double amount = (after_.crowding - before_.crowding) * before_.centre;
    if (amount > 0) amount /= 2;
    // The same work, with more or less of it hidden.
    if (kind_ == FigureKind::kGpuTime)
      amount = before_.centre * (((1 + before_.crowding) / (1 + after_.crowding)) - 1);
    Add(Reason::kCrowding, UpTo(amount), "more or less of the work ran side by side");
  }

  // The GPU can go to the other processes before each operation, and about once a millisecond.
  void AddSharedGpu() {
    if (!timing_.others_turn_us) return;
    const double operations =
        OnGpu() ? after_.launches
                : LaunchesOf(timing_.measurements, FigureKind::kGpuTime) + (2 * now_.chunks);
    double amount = *timing_.others_turn_us * (operations + (before_.centre / 1000));
    if (IsRatio(kind_)) amount = -before_.centre;
    if (OnHost()) amount = (kBusiestCpu - 1) * before_.centre;
    Add(Reason::kSharedGpu, UpTo(amount), timing_.WhyDisturbed().value_or(""));
  }

  void AddNoCalibration() {
    const auto total = baseline_.figures.find({FigureKind::kGpuTime});
    const double gpu_us =
        total != baseline_.figures.end() ? total->second.centre : then_.kernel_time_us;
    // The span that is not the GPU's own work is the host's or the link's.
    double amount = (kUnknownHost - 1) * before_.centre;
    if (kind_ == FigureKind::kSpan)
      amount = (kUnknownHost - 1) * std::max(0.0, before_.centre - gpu_us);
    if (IsRatio(kind_)) amount = -kUnknownRatioLoss;
    if (OnGpu()) {
      // A baseline that does not know its total cannot say that a kernel is a large part of it.
      amount = std::min(kUnknownKernelSlowdown * before_.centre,
                        total != baseline_.figures.end() ? kUnknownGpuSlowdown * gpu_us : HUGE_VAL);
    }
    Add(Reason::kNoCalibration, UpTo(amount),
        fmt::format("the {} has no calibration", IsCalibrated(then_) ? "recording" : "baseline"));
  }

  void AddHostSpeed() {
    const double host = HostSlowdown() - 1;
    // A slower host also comes to pace work that was queued before.
    Shift shift = UpTo(
        EffectOfLateness(host * std::max(then_.paced_time_us, now_.paced_time_us / (1 + host))));
    if (OnHost()) {
      // Time in CUDA calls follows the reference launch. The body's own code may or may not.
      const double in_calls = kind_ == FigureKind::kLaunchLatency
                                  ? before_.centre
                                  : std::min(then_.call_time_us, before_.centre);
      const Shift own_code = UpTo(host * (before_.centre - in_calls));
      shift = {(host * in_calls) + own_code.least, (host * in_calls) + own_code.most};
    }
    Add(Reason::kHostSpeed, shift,
        fmt::format("a launch costs {:.2f} times as much on this host",
                    now_.reference_launch_us / then_.reference_launch_us));
  }

  // A kernel that is bound by arithmetic follows the clock, and one bound by memory does not.
  void AddGpuSpeed() {
    if (!OnGpu() && kind_ != FigureKind::kSpan) return;
    const double slowdown = std::min(kSlowestClock, then_.gpu_mhz / now_.gpu_mhz) - 1;
    const bool throttled = std::abs(slowdown) > kClockJitter;
    Add(throttled ? Reason::kThrottled : Reason::kGpuSpeed,
        UpTo(slowdown * (OnGpu() ? before_.centre : then_.kernel_time_us)),
        fmt::format("{} at {:.0f} MHz, and the baseline's at {:.0f}",
                    throttled && slowdown > 0 ? "the GPU is throttled: it ran" : "the GPU ran",
                    now_.gpu_mhz, then_.gpu_mhz));
    if (!OnGpu() || then_.empty_kernel_us == 0 || now_.empty_kernel_us == 0) return;
    const double empty_us = std::min(now_.empty_kernel_us, kSlowestClock * then_.empty_kernel_us);
    Add(Reason::kGpuSpeed, UpTo(after_.launches * (empty_us - then_.empty_kernel_us)),
        fmt::format("an empty kernel takes {} us here, and took {} us", now_.empty_kernel_us,
                    then_.empty_kernel_us));
  }

  void AddLink() {
    const std::string text = fmt::format(
        "the link differs, or the copies do: uploads and downloads took {:.0f} and {:.0f} us, and "
        "the baseline's {:.0f} and {:.0f}",
        now_.upload_time_us, now_.download_time_us, then_.upload_time_us, then_.download_time_us);
    if (kind_ == FigureKind::kSpan) {
      Add(Reason::kLink,
          UpTo(std::min(now_.copy_time_us, kSlowestLink * then_.copy_time_us) - then_.copy_time_us),
          text);
    }
    if (kind_ != FigureKind::kOverlap || then_.chunks == 0) return;
    // In a pipeline it is the last chunk that is exposed or not. More than that is possible, but
    // rare.
    const double backlog =
        std::min(BacklogChangeUs(then_, now_), (kSlowestLink - 1) * then_.copy_time_us) /
        ShorterSideUs();
    const double last_chunk = std::min(backlog, 1 / then_.chunks);
    Add(Reason::kLink, {-last_chunk, last_chunk}, text);
    Add(Reason::kBacklog, UpTo(last_chunk - backlog), text);
  }

  void AddBusyCpu() {
    if (!timing_.cpu_contended || kind_ == FigureKind::kLaunchLatency || OnGpu()) return;
    const double amount = before_.centre * ((IsRatio(kind_) ? 1 / kBusiestCpu : kBusiestCpu) - 1);
    Add(Reason::kBusyCpu, UpTo(amount), "the CPU is too busy: most passes lost their core");
  }

  // The reference launches run warm, in a loop. A body's calls run once a pass, and miss the CPU's
  // caches on a machine that is busy with other work. When its calls that launch nothing have lost
  // time, the figure may have lost the same share.
  void AddColdCaches() {
    const auto latency = baseline_.figures.find({FigureKind::kLaunchLatency});
    const double launch_time_us =
        latency != baseline_.figures.end()
            ? LaunchesOf(timing_.measurements, FigureKind::kLaunchLatency) * latency->second.centre
            : 0;
    const double expected_us = HostSlowdown() * (then_.call_time_us - launch_time_us);
    const double lost_us =
        std::min(timing_.other_call_time_us, kColdestCaches * expected_us) - expected_us;
    if (expected_us <= 0 || lost_us <= 0) return;
    double in_calls_us = 0;
    if (kind_ == FigureKind::kHostTime) in_calls_us = then_.call_time_us;
    if (kind_ == FigureKind::kLaunchLatency) in_calls_us = before_.centre;
    if (kind_ == FigureKind::kSpan) in_calls_us = std::min(then_.paced_time_us, then_.call_time_us);
    Add(Reason::kColdCaches, UpTo(lost_us * in_calls_us / then_.call_time_us),
        fmt::format("the CPU's caches may be cold: the calls that launch nothing took {:.0f} us, "
                    "not {:.0f}",
                    timing_.other_call_time_us, expected_us));
  }

  const FigureKind kind_;
  const Measurements& baseline_;
  const Timing& timing_;
  const Calibration& then_;
  const Calibration& now_;
  const Figure& before_;
  const Figure& after_;
  std::vector<Excuse> excuses_;
};

Shift Sum(const std::vector<Excuse>& excuses, bool that_explain) {
  Shift sum;
  for (const Excuse& excuse : excuses) {
    if (Explains(excuse.reason) == that_explain)
      sum = {sum.least + excuse.shift.least, sum.most + excuse.shift.most};
  }
  return sum;
}

}  // namespace

std::vector<Excuse> ExcusesFor(const FigureKey& figure, const Measurements& baseline,
                               const Timing& now, const OtherWork& work) {
  return Excuses(figure, baseline, now).For(work);
}

Shift Explained(const std::vector<Excuse>& excuses) { return Sum(excuses, /*that_explain=*/true); }
Shift Doubted(const std::vector<Excuse>& excuses) { return Sum(excuses, /*that_explain=*/false); }

bool IsCalibrated(const Calibration& run) { return run.reference_launch_us > 0 && run.gpu_mhz > 0; }

}  // namespace gpuexpect::detail
