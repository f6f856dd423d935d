// The folders of framework/src are layers, which docs/development.md describes.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::array kRooms{"support",  "trace",  "formats",   "code",      "capture",
                            "analysis", "record", "processes", "verdict",   "findings",
                            "report",   "api",    "gtest",     "benchmark", "cli"};
constexpr const char* kSources = SOURCE_FOLDER "/framework/src";

// Past the last room if it is in none.
std::size_t RoomOf(const fs::path& relative) {
  return static_cast<std::size_t>(
      std::find(kRooms.begin(), kRooms.end(), relative.begin()->string()) - kRooms.begin());
}

struct Include {
  fs::path file;  // From kSources.
  std::string header;
  bool is_quoted = false;
};

std::vector<Include> AllIncludes() {
  std::vector<Include> includes;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(kSources)) {
    if (!entry.is_regular_file()) continue;
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) {
      if (!StartsWith(line, "#include")) continue;
      const std::size_t start = line.find_first_of("<\"") + 1;
      includes.push_back({entry.path().lexically_relative(kSources),
                          line.substr(start, line.find_first_of(">\"", start) - start),
                          start > 0 && line[start - 1] == '"'});
    }
  }
  EXPECT_GT(includes.size(), 1000U);
  return includes;
}

TEST(Rooms, NoneIncludesALaterOne) {
  for (const auto& [file, header, is_quoted] : AllIncludes()) {
    ASSERT_LT(RoomOf(file), kRooms.size()) << file << " is in no room";
    if (!is_quoted) continue;
    // As the compiler does, look beside the file first.
    const fs::path beside = (file.parent_path() / header).lexically_normal();
    EXPECT_LE(RoomOf(fs::exists(kSources / beside) ? beside : fs::path(header)), RoomOf(file))
        << file << " includes " << header;
  }
}

TEST(Rooms, OnlyCaptureIncludesTheHeadersOfCuda) {
  for (const auto& [file, header, is_quoted] : AllIncludes()) {
    const bool is_cudas = StartsWithAny(
        header, {"cuda", "cupti", "driver_", "generated_", "nv", "sanitizer", "vector_types"});
    EXPECT_TRUE(!is_cudas || *file.begin() == "capture") << file << " includes " << header;
  }
}

}  // namespace
}  // namespace gpuexpect::detail
