// Gets the cubins and the PTX out of a file, with cuobjdump.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace gpuexpect::detail {

struct ExtractedFile {
  std::filesystem::path file;
  std::string architecture;
};

struct Extraction {
  std::vector<ExtractedFile> cubins;
  std::vector<ExtractedFile> ptx;
  bool ptx_is_relocatable = false;
  // The ids of separately compiled source files: those that get their machine code only in a device
  // link, and those that this file has linked.
  std::set<std::string> awaiting_link;
  std::set<std::string> linked;
  std::optional<std::string> why_unread;

  [[nodiscard]] bool empty() const {
    return cubins.empty() && ptx.empty() && awaiting_link.empty() && !why_unread;
  }
};

// The files in that folder, at any depth, that may have device code of the user's own. Sorted.
std::vector<std::filesystem::path> FilesWithCodeIn(const std::filesystem::path& folder);

// Such an archive only names its objects. Empty for any other file.
std::vector<std::filesystem::path> MembersOfThinArchive(const std::filesystem::path& file);

// `folder` is made, and gets the files. Throws Error if `file` is damaged.
Extraction Extract(const std::filesystem::path& file, const std::filesystem::path& folder);

// The mangled names of the kernels and device functions that it defines.
std::vector<std::string> FunctionsInPtx(std::string_view ptx);

}  // namespace gpuexpect::detail
