// Turns what an audit saw into findings, which have no line numbers.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "trace/sighting.h"

namespace gpuexpect::detail {

struct AuditFinding {
  AuditRule rule = AuditRule::kWait;
  std::string call;
  // The functions under test that led to the call, innermost first. Before them stands the function
  // of Thrust, cuBLAS or the like that they called, if any.
  std::vector<std::string> chain;

  bool operator<(const AuditFinding& other) const {
    return std::tie(rule, chain, call) < std::tie(other.rule, other.chain, other.call);
  }
};

// A suite has thousands of call stacks that share their frames, so this keeps what it learns of
// each frame.
class FindingMaker {
 public:
  // A file that defines tests, as the compiler was given it. All come before the first sighting.
  void AddTestFile(const std::string& file) { test_files_.insert(file); }

  // Nothing if a test made the call itself, or only through NVIDIA's libraries.
  std::optional<AuditFinding> FindingOf(const Sighting& sighting);

 private:
  struct Frame {
    const SourceLocation* location = nullptr;
    bool runs_tests = false;
    bool runs_once = false;
    bool in_test_file = false;
    std::optional<std::string> name_in_chain;  // Nothing if it is not of the code under test.
  };

  const Frame& FrameAt(const SourceLocation& location);

  std::set<std::string> test_files_;
  std::unordered_map<const SourceLocation*, Frame> frames_;
};

// Whether `pattern` stands for that finding. Its call and its functions are globs, and a function
// "*" stands for any number of them.
bool Covers(const AuditFinding& pattern, const AuditFinding& finding);

}  // namespace gpuexpect::detail
