// A finding of the audit or of the race finder, which has no line numbers, and patterns for such.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "trace/sighting.h"

namespace gpuexpect::detail {

enum class RaceRule : std::uint8_t { kRace, kUnjudged };
constexpr auto WordsFor(RaceRule /*rule*/) { return std::array{"race", "unjudged"}; }

using FindingRule = std::variant<AuditRule, RaceRule>;
std::string_view RuleWord(FindingRule rule);

// Ends the chain of a thread that was given a function of CUDA or of another package as its task.
constexpr std::string_view kOtherThread = "another thread";

struct AuditFinding {
  FindingRule rule = AuditRule::kWait;
  std::string call;  // A race has none.
  // The functions under test that led to the call, innermost first. Before them stands the function
  // of Thrust, cuBLAS or the like that they called, if any. A race has its two accesses here, and
  // then its memory.
  std::vector<std::string> chain;

  [[nodiscard]] bool Breaks(FindingRule other) const { return rule == other; }
  [[nodiscard]] bool IsRace() const { return std::holds_alternative<RaceRule>(rule); }

  bool operator<(const AuditFinding& other) const {
    return std::tie(rule, chain, call) < std::tie(other.rule, other.chain, other.call);
  }
};

// By function of a chain: the places in it from which the chain went on, such as "sort.cu:12". They
// tell call sites apart within one build, and mean nothing in another.
using CallSites = std::map<std::string, std::set<std::string>>;
struct ChainFrame {
  const SourceLocation* location = nullptr;
  int earlier_objects = 0;  // As LaterObjects has them. Each object has a call site of its own.

  bool operator<(const ChainFrame& other) const {
    return std::tie(location, earlier_objects) < std::tie(other.location, other.earlier_objects);
  }
};
using ChainFrames = std::vector<ChainFrame>;  // Of one call stack.
// The lines that those have in one function are one site, as a lambda's and its caller's are. They
// would else count for more once a formatter has put that lambda on lines of its own.
CallSites SitesOf(const ChainFrames& frames);
void AddCallSites(CallSites& sites, const CallSites& more);
using SitesByFinding = std::map<AuditFinding, CallSites>;

// In a pattern, `*` stands for any text and `?` for one byte, unless a backslash comes before it.
bool IsGlob(std::string_view pattern);
bool MatchesPattern(std::string_view pattern, std::string_view name);
// The pattern that matches this name and no other, and the way back.
std::string PatternFor(std::string_view name);
std::string NameIn(std::string_view pattern);

// Short names may lack their class or their package.
enum class Naming : bool { kFull, kShortNames };

// Whether `pattern` stands for that finding. Its call and its functions are patterns, and a
// function "*" stands for any number of them. The two accesses of a race may come in either order.
bool Covers(const AuditFinding& pattern, const AuditFinding& finding,
            Naming naming = Naming::kFull);

}  // namespace gpuexpect::detail
