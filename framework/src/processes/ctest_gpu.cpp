// Shows a test only the GPU that ctest has allocated to it, before anything can start CUDA.
#include <cstdlib>
#include <sstream>
#include <string>

#include "support/settings.h"

namespace {

using gpuexpect::detail::TextSetting;

// Set by gpuexpect_add_test. It is unset here, because a child process has been narrowed already.
constexpr const char* kRequest = "GPUEXPECT_USE_CTEST_GPU";

// An id counts among the GPUs that ctest itself can see. One that is not among them shows none.
std::string DeviceFor(const std::string& id) {
  const std::optional<std::string> visible = TextSetting("CUDA_VISIBLE_DEVICES");
  if (!visible) return std::getenv("CUDA_VISIBLE_DEVICES") == nullptr ? id : "";
  std::istringstream list(*visible);
  int position = 0;
  for (std::string device; std::getline(list, device, ','); ++position) {
    if (std::to_string(position) == id) return device;
  }
  return "";
}

__attribute__((constructor)) void UseAllocatedGpu() {
  const std::optional<std::string> group =
      TextSetting("CTEST_RESOURCE_GROUP_0_GPUS");  // "id:1,slots:1"
  if (!TextSetting(kRequest) || !group) return;
  unsetenv(kRequest);
  const std::size_t start = group->find(':') + 1;
  setenv("CUDA_VISIBLE_DEVICES", DeviceFor(group->substr(start, group->find(',') - start)).c_str(),
         /*overwrite=*/1);
}

}  // namespace
