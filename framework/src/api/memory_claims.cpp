#include "api/claims.h"
#include "api/recording_access.h"
#include "report/text/memory_text.h"
#include "trace/words.h"

namespace gpuexpect::detail::claims {
namespace {

// `noun` is what the figure is called in a sentence.
auto JudgeOf(MemoryFigure figure, const std::string& noun, const Number& limit, CallSite site) {
  return [=](const Recording& run) {
    return Ask(run, site, [&](const Trace& trace) {
      const MemoryAmount amount = MemoryInSight(trace, figure);
      return Judgement{{limit.admits(amount.total),
                        Text("whose ", noun, " is ", MemoryNumber(figure, amount.total),
                             MemoryLines(figure, amount, !trace.cold, "    "))},
                       FigureOf(noun, amount.total)};
    });
  };
}

Claim BoundOn(MemoryFigure figure, const std::string& noun, const Number& limit, CallSite site) {
  const std::string subject =
      Text("the ", noun, figure == MemoryFigure::kGpuPageFaults ? " " : " in bytes ");
  return {subject + limit.text, subject + limit.negation, JudgeOf(figure, noun, limit, site)};
}

}  // namespace

Claim PeakMemory(std::optional<MemoryKind> chosen, const Number& bytes, CallSite site) {
  const MemoryKind kind = chosen.value_or(MemoryKind::kDevice);
  return BoundOn(PeakOf(kind), Text("peak ", Word(kind), " memory"), bytes, site);
}

Claim NoLeaks(CallSite site) {
  const Number none{[](std::uint64_t bytes) { return bytes == 0; }, "", ""};
  return {"frees as much memory as it allocates", "allocates more memory than it frees",
          JudgeOf(MemoryFigure::kRetained, "retained memory", none, site)};
}

Claim PoolGrowth(const Number& bytes, CallSite site) {
  return BoundOn(MemoryFigure::kPoolGrowth, "pool growth", bytes, site);
}

Claim GpuPageFaults(const Number& count, CallSite site) {
  return BoundOn(MemoryFigure::kGpuPageFaults, "count of GPU page faults", count, site);
}

Claim MigratedBytes(const Number& bytes, CallSite site) {
  return BoundOn(MemoryFigure::kMigrated, "migrated memory", bytes, site);
}

}  // namespace gpuexpect::detail::claims
