#include <algorithm>

#include "api/claims.h"
#include "api/recording_access.h"
#include "report/text/memory_text.h"
#include "support/spelling.h"
#include "trace/words.h"

namespace gpuexpect::detail::claims {
namespace {

// Every array library of Python keeps a pool, so there a figure of zero would say nothing.
void RequireVisibleAllocations(const Trace& trace, MemoryFigure figure) {
  const auto allocates = [](const Pass& pass) { return !pass.memory.empty(); };
  if (!SpellsForPython() || figure > MemoryFigure::kRetained ||
      std::any_of(trace.passes.begin(), trace.passes.end(), allocates))
    return;
  throw CannotJudge(
      "the body takes no memory from CUDA itself, and the pool of PyTorch, CuPy or JAX hides its "
      "blocks. Ask that library, as with torch.cuda.max_memory_allocated(), or use "
      "assert_never(allocations())");
}

// `noun` is what the figure is called in a sentence.
auto JudgeOf(MemoryFigure figure, const std::string& noun, const Number& limit, CallSite site) {
  return [=](const Recording& run) {
    return Ask(run, site, [&](const Trace& trace) {
      const MemoryAmount amount = MeasureMemory(trace, figure);
      RequireVisibleAllocations(trace, figure);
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

Claim PeakMemory(MemoryKind kind, const Number& bytes, CallSite site) {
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
