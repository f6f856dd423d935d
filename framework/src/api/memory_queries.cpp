#include <gpuexpect/recording.h>

#include <algorithm>

#include "analysis/memory/memory.h"
#include "api/recording_access.h"

namespace gpuexpect {

// Every array library of Python keeps a pool, so there a figure of zero would say nothing.
detail::MemoryAmount detail::MemoryInSight(const Trace& trace, MemoryFigure figure) {
  MemoryAmount amount = MeasureMemory(trace, figure);
  const auto allocates = [](const Pass& pass) { return !pass.memory.empty(); };
  if (figure > MemoryFigure::kRetained || !IsOfPython(trace) ||
      std::any_of(trace.passes.begin(), trace.passes.end(), allocates))
    return amount;
  throw CannotJudge(
      "the body takes no memory from CUDA itself, and the pool of PyTorch, CuPy or JAX hides its "
      "blocks. Ask that library, as with torch.cuda.max_memory_allocated(), or expect that the "
      "body makes no allocations");
}

namespace {

using detail::MemoryFigure;

std::uint64_t Total(const Recording& recording, MemoryFigure figure, detail::CallSite site) {
  return Ask(recording, site,
             [&](const detail::Trace& trace) { return MemoryInSight(trace, figure).total; });
}

}  // namespace

std::uint64_t Recording::PeakMemory(MemoryKind kind, Site site) const {
  return Total(*this, detail::PeakOf(kind), site);
}

std::uint64_t Recording::RetainedMemory(Site site) const {
  return Total(*this, MemoryFigure::kRetained, site);
}

std::uint64_t Recording::PoolGrowth(Site site) const {
  return Total(*this, MemoryFigure::kPoolGrowth, site);
}

std::uint64_t Recording::GpuPageFaults(Site site) const {
  return Total(*this, MemoryFigure::kGpuPageFaults, site);
}

std::uint64_t Recording::MigratedBytes(Site site) const {
  return Total(*this, MemoryFigure::kMigrated, site);
}

}  // namespace gpuexpect
