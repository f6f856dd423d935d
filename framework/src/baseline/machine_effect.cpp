#include "baseline/machine_effect.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace gpuexpect::detail {
namespace {

// Measured clocks differ by up to 1.2% between processes, and kernel times with them.
constexpr double kClockJitter = 0.015;

// On an idle machine, unchanged calls have taken up to 1.8 times as long beside the same reference.
constexpr double kMostColdSlowdown = 2;

// What a machine can do to a figure when no calibration says otherwise.
constexpr double kUnknownGpuSlowdown = 0.2;
constexpr double kUnknownHostSlowdown = 2;
constexpr double kUnknownRatioLoss = 0.1;

// Widens the range by something that can add anything from nothing to `amount`.
void Allow(Shift& shift, double amount) { (amount < 0 ? shift.least : shift.most) += amount; }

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

void AddOverlapEffects(MachineEffect& effect, double pace_us, const Calibration& then,
                       const Calibration& now) {
  const double shorter_side =
      std::max(1.0, then.copy_time_us > 0 ? std::min(then.kernel_time_us, then.copy_time_us)
                                          : then.kernel_time_us);
  Allow(effect.explained, -pace_us / shorter_side);
  if (then.chunks == 0) return;
  // In a pipeline it is the last chunk that is exposed or not. More than that is possible, but
  // rare.
  const double backlog = BacklogChangeUs(then, now) / shorter_side;
  const double last_chunk = std::min(backlog, 1 / then.chunks);
  Allow(effect.explained, last_chunk);
  Allow(effect.explained, -last_chunk);
  Allow(effect.doubt, last_chunk - backlog);
  effect.reason = fmt::format(
      "the link differs: uploads and downloads took {:.0f} and {:.0f} us, and the baseline's "
      "{:.0f} and {:.0f}",
      now.upload_time_us, now.download_time_us, then.upload_time_us, then.download_time_us);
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

}  // namespace

bool IsCalibrated(const Calibration& run) { return run.reference_launch_us > 0 && run.gpu_mhz > 0; }

double HostSlowdown(const Calibration& baseline, const Calibration& now) {
  return IsCalibrated(baseline) && IsCalibrated(now)
             ? now.reference_launch_us / baseline.reference_launch_us
             : 1;
}

MachineEffect EffectOn(const FigureKey& figure, const Measurements& baseline,
                       const Measurements& now) {
  const FigureKind kind = figure.kind;
  const Figure& before = baseline.figures.at(figure);
  const Calibration& then = baseline.calibration;
  if (!IsCalibrated(then)) return Uncalibrated(kind, before.centre, "baseline");
  if (!IsCalibrated(now.calibration)) return Uncalibrated(kind, before.centre, "recording");

  const double host = HostSlowdown(then, now.calibration) - 1;
  // A slower host also comes to pace work that was queued before.
  const double pace_us =
      host * std::max(then.paced_time_us, now.calibration.paced_time_us / (1 + host));
  MachineEffect effect;
  if (kind == FigureKind::kKernelTime) {
    AddClock(effect, before.centre, then, now.calibration);
    // The host and the link decide which kernels meet. Two that meet share the GPU, so each may run
    // at half speed. A gain from meeting less is allowed in full, which hides no regression.
    const double crowded_us = (now.figures.at(figure).crowding - before.crowding) * before.centre;
    Allow(effect.explained, crowded_us > 0 ? crowded_us / 2 : crowded_us);
  } else if (kind == FigureKind::kSpan) {
    AddClock(effect, then.kernel_time_us, then, now.calibration);
    Allow(effect.explained, pace_us);
    Allow(effect.explained, now.calibration.copy_time_us - then.copy_time_us);
  } else if (kind == FigureKind::kConcurrency) {
    // A late kernel both shortens the time side by side and lengthens the whole.
    Allow(effect.explained, -2 * pace_us / std::max(1.0, then.kernel_time_us));
  } else if (kind == FigureKind::kOverlap) {
    AddOverlapEffects(effect, pace_us, then, now.calibration);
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

void AddColdCaches(MachineEffect& effect, const FigureKey& figure, const Measurements& baseline,
                   const Timing& now) {
  const Calibration& then = baseline.calibration;
  const Calibration& calibration = now.measurements.calibration;
  if (!IsCalibrated(then) || !IsCalibrated(calibration)) return;
  const auto latency = baseline.figures.find({FigureKind::kLaunchLatency});
  const double launch_time_us =
      latency != baseline.figures.end() ? now.launches * latency->second.centre : 0;
  const double host = HostSlowdown(then, calibration);
  const double expected_us = host * (then.call_time_us - launch_time_us);
  const double lost_us =
      std::min(now.other_call_time_us, kMostColdSlowdown * expected_us) - expected_us;
  if (expected_us <= 0 || lost_us <= 0) return;

  const FigureKind kind = figure.kind;
  double in_calls_us = 0;
  if (kind == FigureKind::kHostTime) in_calls_us = then.call_time_us;
  if (kind == FigureKind::kLaunchLatency) in_calls_us = baseline.figures.at(figure).centre;
  if (kind == FigureKind::kSpan) in_calls_us = std::min(then.paced_time_us, then.call_time_us);
  if (in_calls_us == 0) return;
  effect.doubt.most += lost_us * in_calls_us / then.call_time_us;
  if (!effect.reason.empty()) return;
  effect.reason = fmt::format(
      "the CPU's caches may be cold: the calls that launch nothing took {:.0f} us, not {:.0f}",
      now.other_call_time_us, expected_us);
}

}  // namespace gpuexpect::detail
