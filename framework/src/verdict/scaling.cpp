#include "verdict/scaling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

// How many times as long something takes in a run as on the other machine.
struct Slowdown {
  double factor = 1;
  std::string why;

  // How much of that time is due to it.
  [[nodiscard]] double PartOf(double time) const { return time * (1 - (1 / factor)); }
};

std::optional<double> RatioOf(double now, double then) {
  return now > 0 && then > 0 ? std::optional(now / then) : std::nullopt;
}

bool StaysOnTheDevice(const std::string& transfer) {
  return transfer.find("pinned") == std::string::npos &&
         transfer.find("pageable") == std::string::npos &&
         transfer.find("managed") == std::string::npos;
}

std::array<double, 3> BusyTimes(const Calibration& parts) {
  return {parts.upload_time_us, parts.download_time_us, parts.kernel_time_us};
}

std::ptrdiff_t Busiest(const Calibration& parts) {
  const std::array<double, 3> times = BusyTimes(parts);
  return std::max_element(times.begin(), times.end()) - times.begin();
}

// Whether one of uploads, downloads and kernels takes clearly longer than the others.
bool IsPacedByOne(const Calibration& parts) {
  std::array<double, 3> times = BusyTimes(parts);
  std::sort(times.begin(), times.end());
  return times[1] < (1 - (kClearly * kLinkShare)) * times[2];
}

// At most how many times as long a copy takes while others go the opposite way. Long copies may not
// slow down at all on one machine, and by all of this on the next.
double DuplexCost(const Calibration& machine) {
  const double alone = std::max(machine.reference_upload_us, machine.reference_download_us);
  return std::max(1.0, RatioOf(machine.reference_duplex_us, alone).value_or(1));
}

// The time that the kernels which are clearly faster have gained together.
double GainOfKernelsUs(const Measurements& before, const Measurements& now) {
  double gain = 0;
  for (const auto& [key, figure] : now.figures) {
    if (key.kind != FigureKind::kKernelTime || !key.shape.empty()) continue;
    const double least = ValueOrEmpty(before.figures, key).least;
    if (figure.typical < (1 - (kClearly * kGpuShare)) * least) gain += least - figure.typical;
  }
  return gain;
}

class Scaler {
 public:
  Scaler(const Measurements& other, const FigureKey& key, const Measurements& run, double value,
         UnknownSpeed unknown, bool cpu_contended)
      : key_(key),
        other_(other),
        run_(run),
        then_(other.calibration),
        now_(run.calibration),
        before_(other.figures.at(key)),
        after_(run.figures.at(key)),
        unknown_factor_(unknown == UnknownSpeed::kFarSlower ? kFarSlower : 1),
        cpu_contended_(cpu_contended),
        reading_(value) {}

  Reading Scale() && {
    const FigureKind kind = key_.kind;
    if (IsRatio(kind)) {
      ScaleRatio();
    } else if (kind == FigureKind::kSpan) {
      Allow(Host(), now_.paced_time_us);
      Allow(Link(), now_.copy_time_us);
      Allow(Clock(), now_.kernel_time_us);
    } else if (IsHostTime(kind)) {
      ScaleHostTime();
    } else if (kind == FigureKind::kSlowRun) {
      // The kernels that outlast the host's work take as long on any host.
      Allow(Host(), reading_.low() - std::max(0.0, now_.kernel_time_us - HostTimeUs()));
      Allow(Link(), now_.copy_time_us);
    } else {
      ScaleWork();
    }
    return std::move(reading_);
  }

 private:
  void Allow(const Slowdown& slowdown, double time) {
    reading_.Allow(slowdown.PartOf(time), slowdown.why);
  }
  void AllowForAll(const Slowdown& slowdown) {
    Allow(slowdown, slowdown.factor > 1 ? reading_.low() : reading_.high());
  }

  [[nodiscard]] Slowdown Clock() const {
    const std::optional<double> ratio = RatioOf(then_.gpu_mhz, now_.gpu_mhz);
    if (!ratio)
      return {std::min(unknown_factor_, kSlowerClock),
              "the GPU's clock was not measured on both sides"};
    return {*ratio, fmt::format("the GPU ran at {:.0f} MHz, and the baseline's at {:.0f}",
                                now_.gpu_mhz, then_.gpu_mhz)};
  }

  [[nodiscard]] Slowdown Launches() const {
    const std::optional<double> ratio =
        RatioOf(now_.reference_launch_us, then_.reference_launch_us);
    if (!ratio) return {unknown_factor_, "the speed of the host was not measured on both sides"};
    if (cpu_contended_ && unknown_factor_ > 1)
      return {std::max(*ratio, unknown_factor_),
              "the CPU is too busy: most passes lost their core"};
    return {*ratio, fmt::format("a launch costs {:.2f} times as much on this host", *ratio)};
  }

  // The reference launches find the CPU's caches warm, and so do not show a host whose memory is
  // slower. A body's own launches do, if most of its time is in other code. They count only up to
  // the limit of a launch on this host, where the reference takes `warm` times as long.
  [[nodiscard]] double SlowdownOfColdLaunches(double warm) const {
    if (2 * then_.call_time_us >= ValueOrEmpty(other_.figures, {FigureKind::kHostTime}).typical)
      return 0;
    return std::min(RatioOf(now_.call_time_us, then_.call_time_us).value_or(0),
                    std::max(1.0, warm) * (1 + (kClearly * kHostShare)));
  }

  // As far as it can go.
  [[nodiscard]] Slowdown OtherHostCode() const {
    Slowdown slowdown = Launches();
    const std::optional<double> warm = RatioOf(now_.reference_launch_us, then_.reference_launch_us);
    if (!warm) return slowdown;
    const double cold = SlowdownOfColdLaunches(*warm);
    const double most = std::pow(std::max(*warm, cold), kSensitivityOfOtherCode);
    if (slowdown.factor > std::max(*warm, most)) return slowdown;  // The CPU is too busy.
    if (cold <= *warm) return {most, slowdown.why};
    return {most, fmt::format("the step's own launches cost {:.2f} times as much here", cold)};
  }

  // Of a time on the host, how much is like the reference launch.
  [[nodiscard]] double ShareOfLaunches(double time_us) const {
    return std::min(1.0, RatioOf(now_.call_time_us, time_us).value_or(0));
  }

  [[nodiscard]] double HostTimeUs() const {
    return ValueOrEmpty(run_.figures, {FigureKind::kHostTime}).typical;
  }

  // Of all that the body does on the host.
  [[nodiscard]] Slowdown Host() const {
    const Slowdown launches = Launches();
    const double share = ShareOfLaunches(HostTimeUs());
    return {1 / ((share / launches.factor) + ((1 - share) / OtherHostCode().factor)), launches.why};
  }

  // By the slowest of the reference copies that are like the body's.
  [[nodiscard]] Slowdown Link() const {
    const bool is_of_copies = key_.kind == FigureKind::kTransferTime;
    const double seen = (is_of_copies ? RatioOf(after_.typical, before_.typical)
                                      : RatioOf(now_.copy_time_us, then_.copy_time_us))
                            .value_or(1);
    std::optional<double> ratio;
    if (now_.upload_time_us > 0)
      ratio = RatioOf(now_.reference_upload_us, then_.reference_upload_us);
    if (now_.download_time_us > 0)
      ratio = std::max(ratio, RatioOf(now_.reference_download_us, then_.reference_download_us));
    if (ratio && now_.upload_time_us + now_.download_time_us > now_.copy_time_us + 1)
      ratio = std::clamp(seen, *ratio / DuplexCost(then_), *ratio * DuplexCost(now_));
    // Without those, only the body's own copies can say.
    if (!ratio && !is_of_copies) ratio = std::min(kFarSlower, seen);
    if (!ratio) return {unknown_factor_, "the speed of the link was not measured on both sides"};
    return {*ratio, fmt::format("a copy takes {:.2f} times as long on this machine", *ratio)};
  }

  // Time in launches follows the reference launch. Any other may or may not.
  void ScaleHostTime() {
    const double value = reading_.low();
    const double share = ShareOfLaunches(after_.typical);
    const Slowdown launches = Launches();
    reading_.Correct(launches.PartOf(share * value), launches.why);
    Allow(OtherHostCode(), (1 - share) * value);
  }

  void ScaleWork() {
    const bool is_total = key_.kind == FigureKind::kGpuTime || key_.kind == FigureKind::kSiteTime;
    // How often something is launched is for the structure to judge.
    if (!is_total) {
      AllowForAll({RatioOf(after_.launches, before_.launches).value_or(1),
                   fmt::format("its count went from {} to {}", before_.launches, after_.launches)});
    }
    // The host and the link decide which operations meet. Two that meet may each run at half speed.
    AllowForAll({key_.kind == FigureKind::kGpuTime
                     ? (1 + before_.crowding) / (1 + after_.crowding)
                     : (2 - std::min(1.0, before_.crowding)) / (2 - std::min(1.0, after_.crowding)),
                 "more or less of the work ran side by side"});
    if (key_.kind == FigureKind::kTransferTime && !StaysOnTheDevice(key_.subject)) {
      const Slowdown link = Link();
      const Slowdown host = Host();
      return AllowForAll(HostShareOf(key_, run_) > 0 && host.factor > link.factor ? host : link);
    }
    if (then_.empty_kernel_us > 0 && now_.empty_kernel_us > 0) {
      reading_.Allow(after_.launches * (now_.empty_kernel_us - then_.empty_kernel_us),
                     fmt::format("an empty kernel takes {} us here, and took {} us",
                                 now_.empty_kernel_us, then_.empty_kernel_us));
    }
    AllowForAll(Clock());
  }

  // Work that starts late or ends sooner is that much less side by side. Copies of another length
  // may be more or less so, if that can change which work waits for which.
  void ScaleRatio() {
    const double work_us = std::max(1.0, WorkOfRatioUs(key_.kind, now_));
    const Slowdown host = Host();
    // A late kernel both shortens the time side by side and lengthens the whole.
    const double times = key_.kind == FigureKind::kConcurrency ? 2 : 1;
    reading_.Allow(-times * host.PartOf(now_.paced_time_us) / work_us, host.why);
    reading_.Allow(-GainOfKernelsUs(other_, run_) / work_us,
                   "a kernel is faster, so less work runs beside it");
    if (IsPacedByOne(then_) && IsPacedByOne(now_) && Busiest(then_) == Busiest(now_)) return;
    const Slowdown link = Link();
    const double moved = std::min(std::abs(link.PartOf(now_.copy_time_us)) / work_us,
                                  unknown_factor_ * kMostOverlapOfALink);
    for (const double sign : {-1, 1}) reading_.Allow(sign * moved, link.why);
  }

  const FigureKey& key_;
  const Measurements& other_;
  const Measurements& run_;
  const Calibration& then_;
  const Calibration& now_;
  const Figure& before_;
  const Figure& after_;
  const double unknown_factor_;
  const bool cpu_contended_;
  Reading reading_;
};

}  // namespace

void Reading::Allow(double extra, const std::string& why) {
  double& end = extra > 0 ? low_ : high_;
  end = std::max(0.0, end - extra);
  if (std::abs(extra) <= most_moved_) return;
  most_moved_ = std::abs(extra);
  why_ = why;
}

void Reading::Correct(double extra, const std::string& why) {
  (extra > 0 ? high_ : low_) -= extra;
  Allow(extra, why);
}

Reading ScaledTo(const Measurements& other, const FigureKey& key, const Measurements& run,
                 double value, UnknownSpeed unknown, bool cpu_contended) {
  return Scaler(other, key, run, value, unknown, cpu_contended).Scale();
}

double HostShareOf(const FigureKey& key, const Measurements& run) {
  // The host stages a copy of pageable memory.
  if (key.kind == FigureKind::kTransferTime)
    return key.subject.find("pageable") != std::string::npos ? 1 : 0;
  if (key.kind != FigureKind::kSpan) return IsHostTime(key.kind) ? 1 : 0;
  return std::min(1.0,
                  RatioOf(run.calibration.paced_time_us, run.figures.at(key).typical).value_or(0));
}

double WorkOfRatioUs(FigureKind kind, const Calibration& parts) {
  return kind == FigureKind::kOverlap
             ? std::min(parts.kernel_time_us, parts.copy_time_us + parts.device_copy_time_us)
             : parts.kernel_time_us;
}

}  // namespace gpuexpect::detail
