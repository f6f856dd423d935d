#include "trace/tidying.h"

#include <algorithm>
#include <limits>
#include <tuple>

namespace gpuexpect::detail {
namespace {

template <typename Visit>
void ForEachTime(Pass& pass, Visit visit) {
  const auto visit_all = [&](auto& table) {
    for (auto& record : table) {
      visit(record.start);
      visit(record.end);
    }
  };
  visit_all(pass.calls);
  visit_all(pass.ops);
  visit_all(pass.ranges);
  for (StepCalibration& calibration : pass.calibrations) visit(calibration.end);
  for (Stall& stall : pass.stalls) {
    visit(stall.start);
    visit(stall.released);
    visit(stall.resumed);
  }
}

}  // namespace

void SortOps(Pass& pass) {
  std::sort(pass.ops.begin(), pass.ops.end(), [](const Op& a, const Op& b) {
    return std::tie(a.call, a.node, a.start) < std::tie(b.call, b.node, b.start);
  });
}

void SortRanges(std::vector<Range>& ranges) {
  std::stable_sort(ranges.begin(), ranges.end(),
                   [](const Range& a, const Range& b) { return a.start < b.start; });
}

void ShiftTimes(Pass& pass, Nanos by) {
  ForEachTime(pass, [&](Nanos& time) { time += by; });
}

Nanos StartClockAtZero(Pass& pass) {
  Nanos origin = std::numeric_limits<Nanos>::max();
  ForEachTime(pass, [&](const Nanos& time) { origin = std::min(origin, time); });
  ShiftTimes(pass, -origin);
  return origin;
}

}  // namespace gpuexpect::detail
