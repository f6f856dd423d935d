#include "gtest/folders.h"

#include <gpuexpect/detail/folders.h>

#include "support/settings.h"
#include "verdict/baseline/candidates.h"

namespace gpuexpect::detail {
namespace {

// Constant-initialised, so that SetTestFolders may run before this file's dynamic initialisers.
const char* built_in_baselines = nullptr;
const char* built_in_candidates = kCandidateFolderName;
const char* built_in_project = "";

}  // namespace

bool SetTestFolders(const char* baselines, const char* candidates, const char* project) noexcept {
  built_in_baselines = baselines;
  built_in_candidates = candidates;
  built_in_project = project;
  return true;
}

std::filesystem::path BaselineFolder(CallSite site) {
  if (const auto folder = TextSetting("GPUEXPECT_BASELINES")) return *folder;
  if (built_in_baselines != nullptr) return built_in_baselines;
  return std::filesystem::path(site.file).parent_path() / "baselines";
}

std::filesystem::path CandidateFolder() {
  return TextSetting("GPUEXPECT_CANDIDATES").value_or(built_in_candidates);
}

std::filesystem::path RecordingFolder() {
  if (const auto folder = TextSetting("GPUEXPECT_REPORTS")) return *folder;
  return CandidateFolder().parent_path() / "gpuexpect-recordings";
}

std::filesystem::path ProjectFolder() { return built_in_project; }

}  // namespace gpuexpect::detail
