// Turns what an audit saw into findings, which have no line numbers.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <tuple>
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

// Nothing if a test made the call itself, or only through NVIDIA's libraries. `test_files` are
// those that define tests, as the compiler was given them.
std::optional<AuditFinding> FindingOf(const Sighting& sighting,
                                      const std::set<std::string>& test_files);

// Whether `pattern` stands for that finding. Its call and its functions are globs, and a function
// "*" stands for any number of them.
bool Covers(const AuditFinding& pattern, const AuditFinding& finding);

}  // namespace gpuexpect::detail
