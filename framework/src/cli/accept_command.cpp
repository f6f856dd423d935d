#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/commands.h"
#include "cli/orphans.h"
#include "cli/test_programs.h"
#include "report/text/changes_text.h"
#include "trace/nearest.h"
#include "trace/symbols.h"
#include "verdict/baseline/accept.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// The candidates for one baseline.
struct Group {
  std::vector<fs::path> files;
  std::map<fs::path, Candidate> by_name;  // Two copies of a candidate have one name.
};

fs::path Destination(const Candidate& candidate, const std::optional<std::string>& folder) {
  const fs::path& baseline = candidate.baseline;
  if (folder) return *folder / baseline.filename();
  fs::path relative = baseline.lexically_relative(candidate.project);
  const bool in_project = !relative.empty() && *relative.begin() != "..";
  if (fs::exists(in_project ? candidate.project : baseline.parent_path().parent_path()))
    return baseline;
  // It comes from another machine's checkout.
  if (in_project && fs::exists("CMakeLists.txt")) return relative;
  throw Error(fmt::format(
      "a candidate is for {}, which is on another machine. Run this at the top of the checkout, or "
      "name the baselines' folder with --to",
      baseline.string()));
}

// A test's name stands for all its baselines.
bool IsFor(std::string test, const fs::path& baseline) {
  std::replace(test.begin(), test.end(), '/', '-');
  const std::string name = baseline.filename().string();
  return MatchesGlob(test, name) || MatchesGlob(test + ".*", name) ||
         MatchesGlob(test + "~*", name);
}

std::map<fs::path, Group> ChosenCandidates(const fs::path& folder,
                                           const AcceptArguments& arguments) {
  std::map<fs::path, Group> groups;
  std::set<std::string> names;
  std::set<std::string> unmatched(arguments.tests.begin(), arguments.tests.end());
  for (const fs::path& file : FindCandidates(folder)) {
    Candidate candidate = LoadCandidate(file);
    names.insert(candidate.baseline.stem().string());
    bool chosen = arguments.tests.empty();
    for (const std::string& test : arguments.tests) {
      if (!IsFor(test, candidate.baseline)) continue;
      chosen = true;
      unmatched.erase(test);
    }
    if (!chosen) continue;
    Group& group = groups[Destination(candidate, arguments.to)];
    group.files.push_back(file);
    group.by_name.emplace(file.filename(), std::move(candidate));
  }
  if (!unmatched.empty()) {
    const std::string& test = *unmatched.begin();
    throw Error(fmt::format("no candidate in {} is for {:?}. {}", folder.string(), test,
                            Nearest(test, names, "candidates")));
  }
  return groups;
}

struct Printout {
  int concern = 0;  // The highest is printed first.
  std::string text;
  bool leaves_out = false;
};

int ConcernOf(const Comparison& comparison) {
  const std::vector<const FigureVerdict*> verdicts = comparison.Verdicts();
  const auto regressed = [](const FigureVerdict* one) {
    return one->finding == Finding::kRegressed;
  };
  if (std::any_of(verdicts.begin(), verdicts.end(), regressed)) return 2;
  return comparison.structure.changes.empty() ? 0 : 1;
}

Printout AcceptGroup(const fs::path& baseline, const Group& group) {
  std::vector<Candidate> candidates;
  candidates.reserve(group.by_name.size());
  for (const auto& entry : group.by_name) candidates.push_back(entry.second);
  const std::vector<Accepted> changes = Accept(baseline, candidates);
  Printout printout;
  std::vector<std::string> phrases;
  std::string lines;
  for (const auto& [phrase, comparison] : changes) {
    phrases.push_back(phrase);
    if (!comparison) continue;
    const ChangeText changed = ChangeLines(*comparison, nullptr);
    if (!changed.lines.empty() && changes.size() > 1) lines += fmt::format("\n  on {}:", phrase);
    lines += changed.lines;
    printout.leaves_out |= changed.leaves_out;
    printout.concern = std::max(printout.concern, ConcernOf(*comparison));
  }
  printout.text = changes.empty() ? "unchanged " + baseline.string()
                                  : fmt::format("accepted  {} ({}){}", baseline.string(),
                                                fmt::join(phrases, "; "), lines);
  for (const fs::path& file : group.files) DiscardCandidate(file, baseline);
  return printout;
}

}  // namespace

Status RunAccept(const AcceptArguments& arguments) {
  // Only a build that is here is asked for its tests: what lies beside the candidates may be a
  // download.
  const std::optional<fs::path> programs = InNearbyBuild(kProgramsFolderName);
  const std::optional<fs::path> folder =
      arguments.from ? fs::path(*arguments.from) : InNearbyBuild(kCandidateFolderName);
  if (!folder && (!programs || !arguments.tests.empty())) {
    throw Error(fmt::format(
        "there is no {} here, in build/ or in .pytest_cache/. Name the folder with --from",
        kCandidateFolderName));
  }
  const std::map<fs::path, Group> groups =
      folder ? ChosenCandidates(*folder, arguments) : std::map<fs::path, Group>();
  if (groups.empty()) fmt::print("There is no candidate to accept.\n");
  Status status = Status::kHolds;
  std::vector<Printout> printouts;
  for (const auto& [baseline, group] : groups) {
    try {
      printouts.push_back(AcceptGroup(baseline, group));
    } catch (const Error& error) {
      fmt::print("REFUSED   {}: {}\n", baseline.string(), error.what());
      status = Status::kCannotJudge;
    }
  }
  std::stable_sort(printouts.begin(), printouts.end(),
                   [](const Printout& a, const Printout& b) { return a.concern > b.concern; });
  bool leaves_out = false;
  for (const Printout& printout : printouts) {
    fmt::print("{}\n", printout.text);
    leaves_out |= printout.leaves_out;
  }
  // The candidates are gone, so a second run could show no more.
  if (leaves_out) fmt::print("The diff of the baselines has every change.\n");
  if (programs) PrintOrphans(*programs);
  return status;
}

}  // namespace gpuexpect::detail
