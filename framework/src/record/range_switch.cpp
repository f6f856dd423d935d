#include "record/range_switch.h"

#include <fmt/format.h>

#include <set>

#include "trace/nearest.h"

namespace gpuexpect::detail {

void RangeSwitch::Mark(Pass& pass) const {
  std::set<std::string> names;
  for (Range& range : pass.ranges) {
    range.process_wide = range.process_wide || Matches(glob_, range);
    names.insert(range.name.str());
  }
  for (const Call& call : pass.calls) {
    if (call.holding == Holding::kHeld) return;
  }
  std::string reason = fmt::format("the program made no CUDA call in the range {:?}", glob_);
  if (occurrences_ == 0) {
    reason =
        fmt::format("no NVTX range matches {:?}. {}", glob_, Nearest(glob_, names, "NVTX ranges"));
  } else if (occurrences_ <= skip_) {
    reason =
        fmt::format("--skip {} left out all {} occurrences of {:?}", skip_, occurrences_, glob_);
  }
  pass.gaps.push_back({Evidence::kWaits, "nothing was held: " + reason});
}

}  // namespace gpuexpect::detail
