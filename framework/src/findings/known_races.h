// The file of races that are intended, and the verdict on a pass.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/races/races.h"

namespace gpuexpect::detail {

// It has no line numbers. In the file, each text is a glob.
struct KnownRace {
  // Such as "kernel spin in Pipeline::Start", in either order.
  std::string first;
  std::string second;
  std::string memory;     // Such as "cudaMalloc in Pipeline::Pipeline".
  bool unjudged = false;  // It is for a pair that cannot be judged, and for no race.
  std::string reason{};
};
using KnownRaces = std::vector<KnownRace>;

// None if there is no such file. Throws Error.
KnownRaces LoadKnownRaces(const std::filesystem::path& path);

// Adds those that no entry covers, and returns how many. Other processes may do so at the same
// time. Throws Error.
std::size_t AddKnownRaces(const std::filesystem::path& path, const KnownRaces& found);

KnownRace EntryFor(const Pass& pass, const Race& race);
// As a line of the file.
std::string EntryText(const KnownRace& entry);

struct RaceVerdict {
  const Pass* pass = nullptr;
  std::optional<OrderGraph> graph;  // Nothing if the order is not known.
  std::vector<Race> races;          // Those that no entry covers, as with the doubts.
  std::vector<Race> doubts;
  std::size_t known = 0;
  std::vector<std::string> gaps;  // What else was not seen.
};

// The pass must outlive the verdict. What `is_allowed` accepts counts as known.
RaceVerdict JudgeRaces(const Pass& pass, const KnownRaces& known,
                       const std::function<bool(const Race&)>& is_allowed = nullptr);

// For its races, and for none of its doubts.
KnownRaces EntriesFor(const RaceVerdict& verdict);

}  // namespace gpuexpect::detail
