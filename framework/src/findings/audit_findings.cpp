#include "findings/audit_findings.h"

#include <algorithm>

#include "analysis/blame.h"
#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

bool MatchesChain(const std::vector<std::string>& globs, const std::vector<std::string>& names) {
  if (std::find(globs.begin(), globs.end(), std::string_view("*")) == globs.end())
    return std::equal(globs.begin(), globs.end(), names.begin(), names.end(), &MatchesName);
  // Whether the globs so far can stand for the first so many names.
  std::vector<bool> reaches(names.size() + 1);
  reaches[0] = true;
  for (const std::string& glob : globs) {
    const auto first = std::find(reaches.begin(), reaches.end(), true);
    if (first == reaches.end()) return false;
    if (glob == "*") {
      std::fill(first, reaches.end(), true);
      continue;
    }
    for (std::size_t count = names.size(); count > 0; --count)
      reaches[count] = reaches[count - 1] && MatchesName(glob, names[count - 1]);
    reaches[0] = false;
  }
  return reaches.back();
}

}  // namespace

// An address would not do, since a compiler may unroll a loop or inline a function many times.
void AddCallSite(CallSites& sites, const std::string& function, const SourceLocation& frame) {
  if (frame.line > 0) sites[function].insert(FileAndLine(frame));
}

std::string_view WithoutScopes(std::string_view name) {
  const std::size_t scope_end = name.rfind("::");
  return scope_end == std::string_view::npos ? name : name.substr(scope_end + 2);
}

// Where a function with internal linkage is inlined, debug information leaves out its scopes.
bool MatchesName(std::string_view glob, std::string_view name) {
  // Most pairs end here, which counts when each finding is held against each entry.
  if (!glob.empty() && glob.back() != '*' && glob.back() != '?' &&
      !EndsWith(name, glob.substr(glob.size() - 1)))
    return false;
  if (MatchesGlob(glob, name)) return true;
  const std::string_view bare_glob = WithoutScopes(glob);
  const std::string_view bare_name = WithoutScopes(name);
  return (bare_glob == glob || bare_name == name) && bare_glob != "*" &&
         MatchesGlob(bare_glob, bare_name);
}

bool Covers(const AuditFinding& pattern, const AuditFinding& finding) {
  return pattern.rule == finding.rule && MatchesName(pattern.call, finding.call) &&
         MatchesChain(pattern.chain, finding.chain);
}

}  // namespace gpuexpect::detail
