// What a run leaves for `gpuexpect accept`. Each check writes a file of its own, so candidates
// from any number of machines can be put into one folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "verdict/compare.h"
#include "verdict/contribution.h"

namespace gpuexpect::detail {

inline constexpr const char* kCandidateFolderName = "gpuexpect-candidates";

struct Candidate {
  std::filesystem::path baseline;  // Absolute, on the machine that made it.
  std::filesystem::path project;   // The top of the source tree there, or empty.
  bool shows_a_change = true;      // As its test judged, with that test's tolerances.
  Contribution contribution;
  BaselineRules rules{};  // Its test's.
};

// Whether their structures differ by no more than the rules of `b` allow.
bool HaveOneStructure(const Candidate& a, const Candidate& b);

// Both throw Error.
Candidate LoadCandidate(const std::filesystem::path& path);
std::vector<std::filesystem::path> FindCandidates(
    const std::filesystem::path& folder);  // At any depth.

// Removes the file and the whole baseline that was left beside it, if it can.
void DiscardCandidate(const std::filesystem::path& file, const std::filesystem::path& baseline);

// The candidates that this program leaves for one baseline on one GPU model.
class OwnCandidates {
 public:
  OwnCandidates(std::filesystem::path folder, std::filesystem::path baseline,
                const std::string& model);

  void Clear() const;
  // Keeps those that this build of `program` left, for the same structure as `now`.
  void ClearOutdated(const Candidate& now, const std::filesystem::path& program) const;

  // Also writes `whole`, the baseline with this one candidate accepted, under the baseline's own
  // name, and returns that path. Throws Error.
  [[nodiscard]] std::filesystem::path Add(const Candidate& candidate, const Baseline& whole) const;

 private:
  [[nodiscard]] std::vector<std::filesystem::path> List() const;

  std::filesystem::path folder_;
  std::filesystem::path baseline_;
  std::string prefix_;
};

}  // namespace gpuexpect::detail
