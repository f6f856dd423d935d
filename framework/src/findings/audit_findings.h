// A finding of the audit, which has no line numbers.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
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

// By function of a chain: the places in it from which the chain went on, such as "sort.cu:12". They
// tell call sites apart within one build, and mean nothing in another.
using CallSites = std::map<std::string, std::set<std::string>>;
void AddCallSite(CallSites& sites, const std::string& function, const SourceLocation& frame);

std::string_view WithoutScopes(std::string_view name);
bool MatchesName(std::string_view glob, std::string_view name);

// Whether `pattern` stands for that finding. Its call and its functions are globs, and a function
// "*" stands for any number of them.
bool Covers(const AuditFinding& pattern, const AuditFinding& finding);

}  // namespace gpuexpect::detail
