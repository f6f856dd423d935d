// Runs NVIDIA's cuobjdump, nvdisasm and ptxas.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpuexpect::detail {

// Each copy that is installed. Throws CannotJudge, with the remedy, if there is none.
std::vector<std::filesystem::path> FindCudaTool(const std::string& name);

struct ToolResult {
  bool has_failed = false;
  std::string output;  // With its errors.

  // What it said, such as "nvdisasm: the file is an invalid ELF file".
  [[nodiscard]] std::string Complaint() const;
};

// The command begins with the tool's name. No version knows both the oldest GPUs and the newest, so
// each copy is tried until one succeeds. Throws as FindCudaTool does.
ToolResult RunCudaTool(std::vector<std::string> command, const std::filesystem::path& folder = {});

}  // namespace gpuexpect::detail
