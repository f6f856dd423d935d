#include <gpuexpect/matchers.h>

#include <string>

#include "api/recording_access.h"
#include "gtest/expectation.h"
#include "report/memory_text.h"
#include "trace/words.h"

namespace gpuexpect {
namespace {

using detail::CallSite;
using detail::MemoryFigure;
using detail::Text;
using Bound = ::testing::Matcher<std::uint64_t>;

// `noun` is what the figure is called in a sentence.
auto JudgeOf(MemoryFigure figure, const std::string& noun, const Bound& bound, CallSite site) {
  return [=](const Recording& run) {
    return Ask(run, site, [&](const detail::Trace& trace) {
      const detail::MemoryAmount amount = MeasureMemory(trace, figure);
      detail::RecordValue(noun, amount.total);
      return Verdict{bound.Matches(amount.total),
                     Text("whose ", noun, " is ", MemoryNumber(figure, amount.total),
                          MemoryLines(figure, amount, !trace.cold, "    "))};
    });
  };
}

RecordingMatcher BoundOn(MemoryFigure figure, const std::string& noun, const Bound& bound,
                         CallSite site) {
  const auto describe = [&](bool negation) {
    return Text("the ", noun, figure == MemoryFigure::kGpuPageFaults ? " " : " in bytes ",
                ::testing::DescribeMatcher<std::uint64_t>(bound, negation));
  };
  return detail::Expectation<>(describe(false), describe(true), site,
                               JudgeOf(figure, noun, bound, site));
}

}  // namespace

RecordingMatcher PeakMemory(const Bound& bytes, CallSite site) {
  return PeakMemory(MemoryKind::kDevice, bytes, site);
}

RecordingMatcher PeakMemory(MemoryKind kind, const Bound& bytes, CallSite site) {
  return BoundOn(detail::PeakOf(kind), Text("peak ", detail::Word(kind), " memory"), bytes, site);
}

RecordingMatcher NoLeaks(CallSite site) {
  return detail::Expectation<>("frees as much memory as it allocates",
                               "allocates more memory than it frees", site,
                               JudgeOf(MemoryFigure::kRetained, "retained memory", 0, site));
}

RecordingMatcher PoolGrowth(const Bound& bytes, CallSite site) {
  return BoundOn(MemoryFigure::kPoolGrowth, "pool growth", bytes, site);
}

RecordingMatcher GpuPageFaults(const Bound& count, CallSite site) {
  return BoundOn(MemoryFigure::kGpuPageFaults, "count of GPU page faults", count, site);
}

RecordingMatcher MigratedBytes(const Bound& bytes, CallSite site) {
  return BoundOn(MemoryFigure::kMigrated, "migrated memory", bytes, site);
}

}  // namespace gpuexpect
