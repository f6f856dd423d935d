// The verdict on the races of a pass, for every front.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analysis/races/races.h"
#include "findings/known_findings.h"
#include "findings/known_update.h"

namespace gpuexpect::detail {

enum class RaceOutcome : std::uint8_t { kNoRace, kRace, kCannotJudge };

struct RaceVerdict {
  const Pass* pass = nullptr;
  std::optional<OrderGraph> graph;  // Nothing if the order is not known.
  std::vector<Race> races;          // Those that no entry accepts, as with the doubts.
  std::vector<Race> doubts;
  std::size_t known = 0;
  std::vector<std::string> gaps;      // What else was not seen.
  std::vector<MoreSites> more_sites;  // Why races that have an entry are among `races`.
  std::optional<KnownChange> change;  // Of the file, by an update.

  // A race is one whatever else was not seen.
  [[nodiscard]] RaceOutcome Outcome() const {
    if (!races.empty()) return RaceOutcome::kRace;
    return doubts.empty() && gaps.empty() ? RaceOutcome::kNoRace : RaceOutcome::kCannotJudge;
  }
};

struct RaceRequest {
  std::vector<std::string> allowed;  // Globs. A race below such a function counts as known.
  bool updates = false;              // New races go into the file, and then count as known.
  bool needs_work = false;  // A pass that puts no work on the GPU cannot be judged. A test's can.
};

class RaceJudge {
 public:
  // With no file, no race is known. Throws Error if it cannot be read.
  explicit RaceJudge(std::optional<std::filesystem::path> known_file = std::nullopt);

  // The pass must outlive the verdict. Throws Error.
  RaceVerdict Judge(const Pass& pass, const RaceRequest& request = {});

 private:
  KnownChange Update(const SitesByFinding& seen);

  std::optional<std::filesystem::path> known_file_;
  KnownFindings known_;
  KnownFindings narrowed_;  // A later pass may have another race that needs their reasons.
};

}  // namespace gpuexpect::detail
