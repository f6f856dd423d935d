// The baselines of one run of one test, for any front.
#pragma once

#include <gpuexpect/recording.h>

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "processes/run_again.h"
#include "verdict/baseline/check.h"

namespace gpuexpect::detail {

struct BaselineTest {
  std::string suite;  // These two name its files.
  std::string name;
  std::string title;
  bool has_namesake = false;  // Another test's names differ from those two only in letter case.
  // With the folder of the candidates, the project and the program.
  BaselineRequest request;
  std::filesystem::path folder;
  std::function<Rerun(RerunOf)> rerun_of;
};

// Points into its recording.
struct CheckedBaseline {
  BaselineResult result;
  std::string title;
  std::string text;
  std::vector<std::pair<std::string, std::variant<std::string, double>>> figures;  // For the XML.
  std::optional<std::string> why_no_counters;  // If it passes but for those.
  bool is_unjudged = false;  // It does not fail, but a part of it could not be judged.
};

// Thread-safe.
class TestBaselines {
 public:
  // Nothing in a process that only measures for another. Throws CannotJudge and Error.
  std::optional<CheckedBaseline> Check(const BaselineTest& test, const Recording& recording,
                                       const BaselineSpec& spec, CallSite site);

  // The next use of each baseline counts as its first.
  void ForgetUses();
  void EndTest();

 private:
  // Each mode counts by itself from 1, so that a test can check what it has just updated.
  int NextUse(const std::filesystem::path& file, BaselineMode mode);
  bool HasUsedNamesakeOf(const std::filesystem::path& file);
  int NextRecording();

  std::mutex mutex_;
  std::map<std::pair<std::filesystem::path, BaselineMode>, int> uses_;
  int recordings_ = 0;
};

}  // namespace gpuexpect::detail
