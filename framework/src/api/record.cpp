#include <fmt/format.h>
#include <gpuexpect/record.h>

#include <utility>

#include "api/recording_access.h"
#include "capture/capture.h"
#include "processes/run_passes.h"
#include "processes/turn_taking_runner.h"
#include "processes/turns.h"
#include "support/settings.h"
#include "support/spelling.h"
#include "verdict/measure.h"

namespace gpuexpect {
namespace {

int NotNegative(int passes, const char* option) {
  if (passes < 0)
    throw Error(
        fmt::format("{}{}{}: a count cannot be negative", option, passes, detail::Spelt(")", "")));
  return passes;
}

Recording Unrecorded(std::string reason) {
  detail::SayNotRecorded(reason);
  return detail::RecordingAccess::Unrecorded(std::move(reason));
}

detail::Trace RecordForComparison(detail::RecordPlan plan, const detail::Body& body) {
  plan.cold_l2 |= detail::ComparisonWantsColdL2();
  detail::Trace trace = RunPasses(plan, body, &detail::HasPassesForOnePair);
  SayRecorded(trace, detail::DescribeGpuMemory());
  return trace;
}

}  // namespace

Options Options::Warmup(int passes) const {
  Options changed = *this;
  changed.plan_.warmup_passes = NotNegative(passes, detail::Spelt("Options().Warmup(", "warmup="));
  return changed;
}

Options Options::Passes(int passes) const {
  Options changed = *this;
  changed.plan_.timed_passes = NotNegative(passes, detail::Spelt("Options().Passes(", "passes="));
  return changed;
}

Options Options::BeforeEach(std::function<void()> reset) const {
  Options changed = *this;
  changed.plan_.before_each = std::move(reset);
  return changed;
}

Options Options::Cold() const {
  Options changed = *this;
  changed.plan_.cold = true;
  return changed;
}

Options Options::Once() const {
  Options changed = *this;
  changed.plan_.once = true;
  return changed;
}

std::optional<std::string> WhyNoGpu() {
  if (detail::SwitchSetting("GPUEXPECT_DISABLE")) return "GPUEXPECT_DISABLE is set";
  return detail::WhyNoDevice();
}

Recording detail::RecordBody(const Options& options, const Body& body) {
  if (std::optional<std::string> reason = WhyNoGpu()) {
    return Unrecorded("no GPU can be used: " + *reason);
  }
  const RecordPlan& plan = PlanOf(options);
  if (std::optional<std::string> reason = WhyNoTracing()) {
    RunWithoutTracing(plan, body);
    return Unrecorded("the body ran, but was not recorded: " + *reason);
  }
  return RecordingAccess::FromTrace(IsBeingCompared() ? RecordForComparison(plan, body)
                                                      : RunPasses(plan, body, &IsSteady));
}

}  // namespace gpuexpect
