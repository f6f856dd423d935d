// Turns what an audit saw into findings, which have no line numbers.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "findings/audit_findings.h"

namespace gpuexpect::detail {

// A suite has thousands of call stacks that share their frames, so this keeps what it learns of
// each frame.
class FindingMaker {
 public:
  // A file that defines tests, as the compiler was given it. All come before the first sighting.
  void AddTestFile(const std::string& file) { test_files_.insert(file); }

  // Nothing if a test made the call itself, or only through NVIDIA's libraries. `sites` gains
  // the line of each frame whose function is in the chain.
  std::optional<AuditFinding> FindingOf(const Sighting& sighting, CallSites* sites = nullptr);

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

}  // namespace gpuexpect::detail
