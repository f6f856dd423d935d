#include "verdict/baseline/candidates.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "formats/upgrade/baseline_upgrade.h"
#include "support/output_file.h"
#include "support/prefixes.h"
#include "trace/symbols.h"
#include "verdict/baseline/baseline_file.h"
#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormat = "gpuexpect candidate";
constexpr const char* kExtension = ".candidate";
constexpr const char* kThisProgram = "/proc/self/exe";

bool IsCurrent(const fs::path& path, const Candidate& now, const fs::path& program) {
  try {
    return fs::last_write_time(path) >= fs::last_write_time(program) &&
           HaveOneStructure(LoadCandidate(path), now);
  } catch (const std::runtime_error&) {
    return false;
  }
}

Rules ReadRules(const Field& field) {
  Rules rules;
  for (const Field& item : field.Items()) {
    item.AllowOnly({"glob", "tolerance", "only_timing"});
    rules.push_back({item["glob"].Text(), std::nullopt, item["only_timing"].Flag()});
    if (item.Has("tolerance")) rules.back().tolerance = item["tolerance"].Number();
  }
  return rules;
}

nlohmann::ordered_json WriteRules(const Rules& rules) {
  auto list = nlohmann::ordered_json::array();
  for (const ToleranceSpec& rule : rules) {
    list.push_back({{"glob", rule.glob}, {"only_timing", rule.only_timing}});
    if (rule.tolerance) list.back()["tolerance"] = *rule.tolerance;
  }
  return list;
}

}  // namespace

bool HaveOneStructure(const Candidate& a, const Candidate& b) {
  return CompareStructure(a.contribution.structure, SnapshotOf(b.contribution), b.rules.structure)
      .changes.empty();
}

Candidate LoadCandidate(const fs::path& path) try {
  InputFile input(path, kLargestBaseline);
  JsonFile file(input, kFormat, kCandidateVersion);
  const Field root = file.Root();
  root.AllowOnly({"format", "version", "baseline", "project", "shows_a_change", "model",
                  "structure", "measurements", "kernels", "keeps_timing", "keeps_counters",
                  "memory", "compute_capability", "figure_rules", "structure_rules"});
  UpgradeCandidate(file);
  Candidate candidate{fs::path(root["baseline"].Text()).lexically_normal(),
                      root["project"].Text(),
                      root["shows_a_change"].Flag(),
                      {root["model"].Text(), ReadStructure(root["structure"]),
                       ReadMeasurements(root["measurements"]), ReadKernels(root["kernels"]),
                       root["keeps_timing"].Flag(), root["keeps_counters"].Flag(),
                       ReadMemory(root["memory"]), root["compute_capability"].Whole<int>()},
                      {ReadRules(root["figure_rules"]), ReadRules(root["structure_rules"])}};
  if (candidate.baseline.extension() != ".json")
    root["baseline"].Fail("is not the name of a baseline");
  return candidate;
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

std::vector<fs::path> FindCandidates(const fs::path& folder) {
  std::vector<fs::path> found;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.path().extension() == kExtension) found.push_back(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    throw Error(fmt::format("cannot read {}: {}", folder.string(), error.code().message()));
  }
  std::sort(found.begin(), found.end());
  return found;
}

void DiscardCandidate(const fs::path& file, const fs::path& baseline) {
  std::error_code left_behind;
  fs::remove(file, left_behind);
  const fs::path whole = file.parent_path() / baseline.filename();
  if (!fs::equivalent(whole, baseline, left_behind)) fs::remove(whole, left_behind);
}

OwnCandidates::OwnCandidates(fs::path folder, fs::path baseline, const std::string& model)
    : folder_(std::move(folder)), baseline_(std::move(baseline)) {
  constexpr std::size_t kLongestStem = 200;
  const std::string owner =
      fmt::format("{}\n{}\n{}", fs::read_symlink(kThisProgram).string(), baseline_.string(), model);
  prefix_ =
      fmt::format("{}.{}.", baseline_.stem().string().substr(0, kLongestStem), Fingerprint(owner));
}

std::vector<fs::path> OwnCandidates::List() const {
  std::vector<fs::path> own;
  std::error_code no_folder_yet;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, no_folder_yet)) {
    if (StartsWith(entry.path().filename().string(), prefix_)) own.push_back(entry.path());
  }
  return own;
}

void OwnCandidates::Clear() const {
  for (const fs::path& path : List()) DiscardCandidate(path, baseline_);
}

void OwnCandidates::ClearOutdated(const Candidate& now, const fs::path& program) const {
  for (const fs::path& path : List()) {
    if (!IsCurrent(path, now, program)) DiscardCandidate(path, baseline_);
  }
}

fs::path OwnCandidates::Add(const Candidate& candidate, const Baseline& whole) const {
  const std::string text =
      JsonText({{"format", kFormat},
                {"version", kCandidateVersion},
                {"baseline", candidate.baseline.string()},
                {"project", candidate.project.string()},
                {"shows_a_change", candidate.shows_a_change},
                {"model", candidate.contribution.model},
                {"compute_capability", candidate.contribution.compute_capability},
                {"structure", WriteStructure(candidate.contribution.structure)},
                {"kernels", WriteKernels(candidate.contribution.kernels)},
                {"memory", WriteMemory(candidate.contribution.memory)},
                {"figure_rules", WriteRules(candidate.rules.figures)},
                {"structure_rules", WriteRules(candidate.rules.structure)},
                {"keeps_timing", candidate.contribution.keeps_timing},
                {"keeps_counters", candidate.contribution.keeps_counters},
                {"measurements", WriteMeasurements(candidate.contribution.measurements)}},
               2);
  WriteWholeFile(folder_ / (prefix_ + Fingerprint(text) + kExtension), text + "\n", &LoadCandidate);
  fs::path path = folder_ / baseline_.filename();
  SaveBaseline(whole, path);
  return path;
}

}  // namespace gpuexpect::detail
