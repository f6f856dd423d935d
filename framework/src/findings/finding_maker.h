// Turns what an audit saw into findings, which have no line numbers.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "findings/audit_findings.h"
#include "findings/source_loops.h"

namespace gpuexpect::detail {

// A suite has thousands of call stacks that share their frames, and many tests that share a call
// stack. So this keeps what it learns of each.
class FindingMaker {
 public:
  // A file that defines tests, as the compiler was given it. All come before the first sighting.
  void AddTestFile(const std::string& file) { test_files_.insert(file); }

  // Nothing if a test made the call itself, or only through NVIDIA's libraries. `in_chain` gets
  // the frames whose functions are in the chain. The result lasts as long as this does.
  const std::optional<AuditFinding>& FindingOf(const Sighting& sighting,
                                               ChainFrames* in_chain = nullptr);
  // As Sighting::avoided. But a polling loop is one even in a run in which its first query finds
  // the work done, if its source shows that.
  bool Avoids(const Sighting& sighting);

 private:
  struct Frame {
    const SourceLocation* location = nullptr;
    std::string name;
    std::string_view part_of_fixture;  // If it is of a fixture at all, such as "SetUp".
    bool is_googletests = false;
    bool is_under_test = false;  // Unless it is in a test's or a fixture's file.
    bool runs_tests = false;
    bool runs_once = false;
    bool in_test_file = false;
    // Its line is read only once a query is below it.
    mutable bool was_read = false;
    mutable std::optional<LineOfLoop> source;
  };

  struct Made {
    std::optional<AuditFinding> finding;
    ChainFrames in_chain;
    bool is_written_to_poll = false;
  };
  // A sighting's stack, its rule, the call's name, and whether it was avoided.
  using StackKey = std::tuple<std::vector<const SourceLocation*>, AuditRule, std::string, bool>;

  const Made& MadeOf(const Sighting& sighting);
  Made Make(const Sighting& sighting);
  const Frame& FrameAt(const SourceLocation& location);
  [[nodiscard]] const Frame* LoopAroundQuery(const std::vector<const Frame*>& frames) const;
  static std::vector<std::string_view> FixtureFilesAmong(const std::vector<const Frame*>& frames);

  std::filesystem::path folder_ = std::filesystem::current_path();  // Frames are relative to it.
  std::set<std::string> test_files_;
  std::unordered_map<const SourceLocation*, Frame> frames_;
  std::map<StackKey, Made> made_;
};

}  // namespace gpuexpect::detail
