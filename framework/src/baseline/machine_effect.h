// How far a figure may move because the machine differs from the baseline's, with the same code.
#pragma once

#include <string>

#include "baseline/measure.h"

namespace gpuexpect::detail {

// Amounts to add to the baseline's figure.
struct Shift {
  double least = 0;
  double most = 0;
};

struct MachineEffect {
  Shift explained;  // By the calibrations. A figure inside this range has not changed.
  // Beyond that on either side. A verdict that depends on this is undecided, for `reason`.
  Shift doubt;
  std::string reason;
};

// Both must have the figure.
MachineEffect EffectOn(const FigureKey& figure, const Measurements& baseline,
                       const Measurements& now);

// The reference launches run warm, in a loop. A body's calls run once a pass, and miss the CPU's
// caches on a machine that is busy with other work. When its calls that launch nothing have lost
// time, this adds the doubt that the figure has lost the same share.
void AddColdCaches(MachineEffect& effect, const FigureKey& figure, const Measurements& baseline,
                   const Timing& now);

bool IsCalibrated(const Calibration& run);

// How many times as long a launch takes now. 1 if either run has no calibration.
double HostSlowdown(const Calibration& baseline, const Calibration& now);

}  // namespace gpuexpect::detail
