#include <gpuexpect/recording.h>

#include "analysis/memory/memory.h"
#include "api/recording_access.h"

namespace gpuexpect {
namespace {

using detail::MemoryFigure;

std::uint64_t Total(const Recording& recording, MemoryFigure figure, detail::CallSite site) {
  return Ask(recording, site,
             [&](const detail::Trace& trace) { return MeasureMemory(trace, figure).total; });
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
