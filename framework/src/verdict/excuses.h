// Everything but the code under test that can move a timing figure. Each excuse has a reason code
// and a bound, and a change beyond all of them together is a regression.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "verdict/measure.h"

namespace gpuexpect::detail {

// Amounts to add to the baseline's figure.
struct Shift {
  double least = 0;
  double most = 0;

  // How far `change` lies outside the range, with its sign.
  [[nodiscard]] double Beyond(double change) const {
    return change - std::clamp(change, least, most);
  }
};

struct Excuse {
  Reason reason = Reason::kNone;
  Shift shift;
  std::string text;
};

// What differs in the work itself.
struct OtherWork {
  bool any = false;
  bool transfers = false;       // Then the copies' times say nothing about the link.
  double tolerated_growth = 0;  // As in StructureComparison.
};

// Both must have the figure.
std::vector<Excuse> ExcusesFor(const FigureKey& figure, const Measurements& baseline,
                               const Timing& now, const OtherWork& work = {});

// A figure inside this range has not changed.
Shift Explained(const std::vector<Excuse>& excuses);
// Beyond that on either side. A verdict that depends on this is undecided.
Shift Doubted(const std::vector<Excuse>& excuses);

bool IsCalibrated(const Calibration& run);

}  // namespace gpuexpect::detail
