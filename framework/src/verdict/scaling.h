// What a figure would have been on another machine, by gpuexpect's own measurements of both.
#pragma once

#include <string>

#include "verdict/baseline.h"

namespace gpuexpect::detail {

// From a value as it was measured to the same value scaled, either of which may be the lower. A
// time is over a limit only if all of this is. So the GPU's must be so both in microseconds and in
// cycles.
class Reading {
 public:
  explicit Reading(double value) : low_(value), high_(value) {}

  [[nodiscard]] double low() const { return low_; }
  [[nodiscard]] double high() const { return high_; }
  // What has moved it most, as a clause. Empty if nothing has.
  [[nodiscard]] const std::string& why() const { return why_; }

  // The value may have this much in it that the other machine's would not. `why` says so.
  void Allow(double extra, const std::string& why);
  // It certainly has.
  void Correct(double extra, const std::string& why);

 private:
  double low_;
  double high_;
  double most_moved_ = 0;
  std::string why_;
};

// What to take for the speed of a host or a link that was not measured, or could not be.
enum class UnknownSpeed : bool { kSame, kFarSlower };

// `value` is of the figure in `run`, and `other` has that figure too. A contended CPU counts as of
// unknown speed.
Reading ScaledTo(const Measurements& other, const FigureKey& key, const Measurements& run,
                 double value, UnknownSpeed unknown = UnknownSpeed::kSame,
                 bool cpu_contended = false);

// How much of the time follows the speed of the host, from 0 to 1.
double HostShareOf(const FigureKey& key, const Measurements& run);
// What the ratio is a share of.
double WorkOfRatioUs(FigureKind kind, const Calibration& parts);

}  // namespace gpuexpect::detail
