#include "capture/timeline/paging.h"

#include <gpuexpect/errors.h>

#include <map>

#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"
#include "capture/state/allocations.h"
#include "capture/state/registry.h"

namespace gpuexpect::detail {
namespace {

std::optional<std::string> ChooseCounters() try {
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  for (const auto kind : {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT}) {
    counters.push_back({CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, kind,
                        /*deviceId=*/0, /*enable=*/1});
  }
  GPUEXPECT_CUPTI(cuptiActivityConfigureUnifiedMemoryCounter, counters.data(), SizeOf(counters));
  GPUEXPECT_CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  GPUEXPECT_CUPTI(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  return std::nullopt;
} catch (const Error& error) {
  return std::string("this machine does not trace page faults: ") + error.what();
}

}  // namespace

void PrepareForPaging(CUcontext context) {
  std::optional<GateResources> own = Registry::Get().FindGates(context);
  if (!own || own->managed_byte != 0) return;
  const OwnCalls own_calls;
  const CurrentContext current(context);
  GPUEXPECT_DRIVER(cuMemAllocManaged, &own->managed_byte, 1, CU_MEM_ATTACH_GLOBAL);
  Registry::Get().SetGates(context, *own);
}

const std::optional<std::string>& WhyNoPaging() {
  static const std::optional<std::string> kReason = ChooseCounters();
  return kReason;
}

void AddPaging(const std::vector<PageEvent>& events, Pass& pass) {
  pass.collected.Add(Evidence::kPaging);
  std::map<std::uint64_t, std::size_t> positions;  // By the hash of the stack.
  for (const PageEvent& event : events) {
    const std::optional<ManagedAllocation> block = ManagedAllocationAt(event.address);
    const auto [position, added] =
        positions.try_emplace(block ? block->stack.Hash() : 0, positions.size());
    if (added) pass.paging.emplace_back();
    Paging& paging = pass.paging[position->second];
    if (added && block) {
      paging.allocation.name = Name(block->call);
      paging.allocation.stack = Symbolize(block->stack);
    }
    paging.gpu_faults += event.gpu_faults;
    paging.migrated_bytes += event.migrated_bytes;
  }
}

}  // namespace gpuexpect::detail
