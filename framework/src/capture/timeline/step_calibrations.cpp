#include "capture/timeline/step_calibrations.h"

#include <algorithm>
#include <iterator>
#include <limits>

#include "capture/cuda/cuda_thread.h"
#include "capture/timeline/pass_ending.h"
#include "capture/timeline/reference_copies.h"
#include "capture/timeline/reference_kernel.h"
#include "support/prefixes.h"

namespace gpuexpect::detail {

void StepCalibrations::Run() {
  const OwnCalls own;
  SynchronizeContexts();
  const std::uint32_t last_steps_mhz = MhzBetween(stamp_, StampClock());
  Conditions conditions;
  conditions.throttled = !cooling_.LetCool();
  stamp_ = StampClock();
  std::unique_lock lock(mutex_);
  if (!windows_.empty()) windows_.back().conditions.gpu_mhz = last_steps_mhz;
  // Its records can be taken before it ends.
  windows_.push_back({WindowEdge(), std::numeric_limits<Nanos>::max(), {}, conditions});
  lock.unlock();
  const auto close_window = [&] {
    lock.lock();
    windows_.back().end = WindowEdge();
  };
  try {
    RunReferenceCopies();
    RunReferenceKernel();
  } catch (const Error&) {
    close_window();
    throw;
  }
  close_window();
}

void StepCalibrations::TakeOwnRecords(Activity& activity) {
  const std::scoped_lock lock(mutex_);
  const auto is_in_window = [&](Nanos time) {
    const auto window = std::partition_point(windows_.begin(), windows_.end(),
                                             [&](const PassWindow& one) { return one.end < time; });
    return window != windows_.end() && window->start <= time;
  };
  const auto is_reference = [&](const GpuRecord& record) {
    return record.symbol.str() == kReferenceKernel ||
           (IsReferenceCopy(record.op) && is_in_window(record.op.start));
  };
  const auto own =
      std::stable_partition(activity.gpu.begin(), activity.gpu.end(), [&](const GpuRecord& record) {
        return !is_reference(record) && !StartsWith(record.symbol.str(), kOwnKernelPrefix);
      });
  std::copy_if(own, activity.gpu.end(), std::back_inserter(own_.gpu), is_reference);
  activity.gpu.erase(own, activity.gpu.end());
  for (const ApiRecord& record : activity.api) {
    if (is_in_window(record.call.start)) own_.api.push_back(record);
  }
}

std::vector<StepCalibration> StepCalibrations::Results() {
  const std::scoped_lock lock(mutex_);
  std::vector<PassWindow> windows = windows_;
  if (!windows.empty() && windows.back().end == std::numeric_limits<Nanos>::max())
    windows.pop_back();
  if (windows.empty()) return {};
  const std::vector<Pass> passes = AssembleTimedPasses(
      windows, own_, [](std::uint32_t /*thread*/) { return ThreadRole::kMain; },
      [](StreamId /*id*/) { return Stream(); });
  std::vector<StepCalibration> results(passes.size());
  for (std::size_t at = 0; at < passes.size(); ++at) {
    results[at] = {windows[at].end, windows[at].conditions};
    Calibrate(passes[at], results[at].conditions);
  }
  return results;
}

}  // namespace gpuexpect::detail
