// The file of known findings. Entries that differ only in their callers share one outline:
//
//   {"calls": {"wait": ["cudaMemcpy"], "pageable-copy": ["cudaMemcpy"]}, "reason": "", "chains": [
//     "lib::Download",
//     "  lib::Read (2 call sites)",
//     "  lib::Size",
//     "    (a test)",
//     "    lib::IsFull"
//   ]}
//
// Each function is called by those one step further in, and each way to an end is a chain.
#pragma once

#include <array>
#include <filesystem>
#include <set>
#include <string>
#include <utility>

#include "findings/known_findings.h"

namespace gpuexpect::detail {

inline constexpr const char* kKnownFormat = "gpuexpect known findings";
inline constexpr int kKnownVersion = 2;
// In an outline, where one chain ends and another goes on.
inline constexpr const char* kEndOfChain = "(a test)";
inline constexpr const char* kAfterSiteCount = " call sites)";
inline constexpr std::array kListsOfTests{std::pair("except", StreamsUsed::kOnlyItsOwn),
                                          std::pair("both_streams", StreamsUsed::kBoth)};

struct KnownFile {
  KnownFindings entries;
  std::set<std::string> programs;  // Those whose audits have updated it.
};

// Empty if there is no such file. Throws Error.
KnownFile LoadKnownFile(const std::filesystem::path& path);

// For UpdateKnownFile, which holds the lock. Throws Error.
void SaveKnownFile(const KnownFile& known, const std::filesystem::path& path);

// On one line, as the file would take it, without the tests that it excepts.
std::string EntryText(const KnownFinding& entry);

}  // namespace gpuexpect::detail
