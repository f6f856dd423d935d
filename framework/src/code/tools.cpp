#include "code/tools.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <sstream>

#include "support/child_process.h"
#include "support/prefixes.h"
#include "support/settings.h"
#include "support/this_library.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kToolsVariable = "GPUEXPECT_CUDA_TOOLS";

// A list of folders, as PATH is.
std::string FoldersOfTools() {
  if (const std::optional<std::string> chosen = TextSetting(kToolsVariable)) return *chosen;
  const std::filesystem::path library = std::filesystem::path(ThisLibrary()).parent_path();
  return fmt::format("{}:{}:{}/bin", (library / GPUEXPECT_PACKAGED_TOOLS).string(),
                     TextSetting("PATH").value_or(""),
                     TextSetting("CUDA_HOME").value_or("/usr/local/cuda"));
}

}  // namespace

std::vector<std::filesystem::path> FindCudaTool(const std::string& name) {
  std::vector<std::filesystem::path> copies;
  std::istringstream folders(FoldersOfTools());
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::filesystem::path tool = std::filesystem::path(folder) / name;
    if (folder.empty() || access(tool.c_str(), X_OK) != 0) continue;
    if (std::count(copies.begin(), copies.end(), canonical(tool)) == 0)
      copies.push_back(canonical(tool));
  }
  if (!copies.empty()) return copies;
  throw CannotJudge(fmt::format(
      "NVIDIA's {} was not found. It comes with the CUDA Toolkit, or with `pip install {}`. Put "
      "its folder on the PATH, or name that folder in {}",
      name, name == "ptxas" ? "nvidia-cuda-nvcc" : "nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm",
      kToolsVariable));
}

// The first line such as "nvdisasm fatal   : ...", or else the last of all.
std::string ToolResult::Complaint() const {
  std::istringstream lines(output);
  std::string last = "it failed and said nothing";
  for (std::string line; std::getline(lines, line);) {
    if (ContainsAny(line, {" fatal ", " error "})) {
      const std::size_t colon = line.find(" : ");
      return colon == std::string::npos ? line
                                        : line.substr(0, line.find(' ')) + line.substr(colon + 1);
    }
    if (!line.empty()) last = line;
  }
  return last;
}

ToolResult RunCudaTool(std::vector<std::string> command, const std::filesystem::path& folder) {
  const std::vector<std::filesystem::path> copies = FindCudaTool(command.front());
  // It needs nothing of the environment, which can make a process load gpuexpect.
  ChildPlan plan{std::move(command), {}, folder};
  if (const std::optional<std::string> temporary = TextSetting("TMPDIR"))
    plan.environment["TMPDIR"] = *temporary;
  plan.output = plan.errors = ChildStream::kKept;
  ToolResult first;
  for (const std::filesystem::path& copy : copies) {
    plan.command.front() = copy;
    ChildProcess tool(plan);
    if (tool.Wait().status == 0) return {false, tool.Output()};
    if (!first.has_failed) first = {true, tool.Output()};
  }
  return first;
}

}  // namespace gpuexpect::detail
