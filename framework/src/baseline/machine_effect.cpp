#include "baseline/machine_effect.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace gpuexpect::detail {
namespace {

// Measured clocks differ by up to 1.2% between processes, and kernel times with them.
constexpr double kClockJitter = 0.015;

// What a machine can do to a figure when no calibration says otherwise.
constexpr double kUnknownGpuSlowdown = 0.2;
constexpr double kUnknownHostSlowdown = 2;
constexpr double kUnknownRatioLoss = 0.1;

// Widens the range by something that can add anything from nothing to `amount`.
void Allow(Shift& shift, double amount) { (amount < 0 ? shift.least : shift.most) += amount; }

// Then the speed of the link decides which side hides behind the other.
bool CopiesMatchKernels(const Calibration& run) {
  constexpr double kNear = 1.5;
  return run.copy_time_us < kNear * run.kernel_time_us &&
         run.kernel_time_us < kNear * run.copy_time_us;
}

// A kernel that is bound by arithmetic follows the clock, and one bound by memory does not.
void AddClock(MachineEffect& effect, double kernel_time, const Calibration& baseline,
              const Calibration& now) {
  const double slowdown = (baseline.gpu_mhz / now.gpu_mhz) - 1;
  const bool throttled = std::abs(slowdown) > kClockJitter;
  Allow(throttled ? effect.doubt : effect.explained, slowdown * kernel_time);
  if (!throttled) return;
  effect.reason = fmt::format("{} at {:.0f} MHz, and the baseline's at {:.0f}",
                              slowdown > 0 ? "the GPU is throttled: it ran" : "the GPU ran",
                              now.gpu_mhz, baseline.gpu_mhz);
}

MachineEffect Uncalibrated(FigureKind kind, double centre, const char* which) {
  MachineEffect effect;
  effect.reason = fmt::format("the {} has no calibration", which);
  if (IsRatio(kind)) {
    effect.doubt.least = -kUnknownRatioLoss;
  } else {
    effect.doubt.most =
        centre * (kind == FigureKind::kKernelTime ? kUnknownGpuSlowdown : kUnknownHostSlowdown);
  }
  return effect;
}

bool IsCalibrated(const Calibration& run) { return run.reference_launch_us > 0 && run.gpu_mhz > 0; }

}  // namespace

double HostSlowdown(const Calibration& baseline, const Calibration& now) {
  return IsCalibrated(baseline) && IsCalibrated(now)
             ? now.reference_launch_us / baseline.reference_launch_us
             : 1;
}

MachineEffect EffectOn(const std::string& figure, const Measurements& baseline,
                       const Measurements& now) {
  const FigureKind kind = KindOf(figure);
  const Figure& before = baseline.figures.at(figure);
  const Calibration& then = baseline.calibration;
  if (!IsCalibrated(then)) return Uncalibrated(kind, before.centre, "baseline");
  if (!IsCalibrated(now.calibration)) return Uncalibrated(kind, before.centre, "recording");

  const double host = HostSlowdown(then, now.calibration) - 1;
  const double link_us = now.calibration.copy_time_us - then.copy_time_us;
  // A slower host also comes to pace work that was queued before.
  const double pace_us =
      host * std::max(then.paced_time_us, now.calibration.paced_time_us / (1 + host));
  MachineEffect effect;
  if (kind == FigureKind::kKernelTime) {
    AddClock(effect, before.centre, then, now.calibration);
    // The host and the link decide which kernels meet, and two that meet may run at half speed.
    Allow(effect.explained,
          (now.figures.at(figure).crowding - before.crowding) * before.centre / 2);
  } else if (kind == FigureKind::kSpan) {
    AddClock(effect, then.kernel_time_us, then, now.calibration);
    Allow(effect.explained, pace_us);
    Allow(effect.explained, link_us);
  } else if (kind == FigureKind::kConcurrency) {
    // A late kernel both shortens the time side by side and lengthens the whole.
    Allow(effect.explained, -2 * pace_us / std::max(1.0, then.kernel_time_us));
  } else if (kind == FigureKind::kOverlap) {
    const double shorter_side = std::min(
        then.kernel_time_us, then.copy_time_us > 0 ? then.copy_time_us : then.kernel_time_us);
    Allow(effect.explained, -pace_us / std::max(1.0, shorter_side));
    if (CopiesMatchKernels(then) || CopiesMatchKernels(now.calibration)) {
      Allow(effect.doubt, -std::abs(link_us) / std::max(1.0, shorter_side));
      effect.reason = fmt::format("the copies took {:.0f} us, and the baseline's {:.0f}",
                                  now.calibration.copy_time_us, then.copy_time_us);
    }
  } else {
    // Time in CUDA calls follows the reference launch. The body's own code may or may not.
    const double in_calls = kind == FigureKind::kLaunchLatency
                                ? before.centre
                                : std::min(then.call_time_us, before.centre);
    effect.explained = {host * in_calls, host * in_calls};
    Allow(effect.explained, host * (before.centre - in_calls));
  }
  return effect;
}

}  // namespace gpuexpect::detail
