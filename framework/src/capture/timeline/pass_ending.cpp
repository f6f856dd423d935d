#include "capture/timeline/pass_ending.h"

#include <fstream>
#include <map>
#include <string>
#include <utility>

#include "capture/capture.h"
#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"
#include "capture/cuda/subscriber.h"
#include "capture/known/registry.h"

namespace gpuexpect::detail {

void SynchronizeContexts() {
  for (CUcontext context : Registry::Get().Contexts()) {
    const CurrentContext current(context);
    const CUresult result = TheDriver().cuCtxSynchronize();
    if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
      Registry::Get().RemoveContext(context);
    } else {
      CheckDriver(result, "the body's GPU work");
    }
  }
}

RoleOfThread ThreadRoles(std::uint32_t main_thread) {
  using Roles = std::map<std::uint32_t, std::optional<ThreadRole>>;
  return [roles = Roles{{main_thread, ThreadRole::kMain}}](std::uint32_t thread) mutable {
    const auto [role, added] = roles.try_emplace(thread);
    if (added && !CudaThread::Is(thread)) {
      std::string name;
      std::ifstream("/proc/self/task/" + std::to_string(thread) + "/comm") >> name;
      role->second = name.rfind("pt_autograd", 0) == 0 ? ThreadRole::kAutograd : ThreadRole::kOther;
    }
    return role->second;
  };
}

void AddSharedGaps(Pass& pass) {
  if (auto fault = TracingFault()) pass.gaps.push_back({Evidence::kRecords, std::move(*fault)});
  if (auto reason = WhyNoRanges()) pass.gaps.push_back({Evidence::kRanges, std::move(*reason)});
}

}  // namespace gpuexpect::detail
