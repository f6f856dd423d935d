#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gpuexpect/core.h>

#include <vector>

#include "capture/capture.h"
#include "cli/commands.h"

namespace gpuexpect::detail {

Status RunGpus() {
  if (const std::optional<std::string> reason = WhyNoGpu())
    throw Error("no GPU can be used: " + *reason);
  std::vector<std::string> gpus(static_cast<std::size_t>(DeviceCount()));
  for (std::size_t id = 0; id < gpus.size(); ++id) gpus[id] = fmt::format(R"({{"id": "{}"}})", id);
  fmt::print(R"({{"version": {{"major": 1, "minor": 0}}, "local": [{{"gpus": [{}]}}]}})"
             "\n",
             fmt::join(gpus, ", "));
  return Status::kHolds;
}

}  // namespace gpuexpect::detail
