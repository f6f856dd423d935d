#include "findings/audit_findings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "analysis/blame.h"
#include "formats/upgrade/short_names.h"
#include "support/prefixes.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Chain = std::vector<std::string>;
using NameMatcher = bool (*)(std::string_view pattern, std::string_view name);

bool MatchesChain(const Chain& patterns, const Chain& names, NameMatcher matches) {
  if (std::find(patterns.begin(), patterns.end(), std::string_view("*")) == patterns.end())
    return std::equal(patterns.begin(), patterns.end(), names.begin(), names.end(), matches);
  // Whether the patterns so far can stand for the first so many names.
  std::vector<bool> reaches(names.size() + 1);
  reaches[0] = true;
  for (const std::string& pattern : patterns) {
    const auto first = std::find(reaches.begin(), reaches.end(), true);
    if (first == reaches.end()) return false;
    if (pattern == "*") {
      std::fill(first, reaches.end(), true);
      continue;
    }
    for (std::size_t count = names.size(); count > 0; --count)
      reaches[count] = reaches[count - 1] && matches(pattern, names[count - 1]);
    reaches[0] = false;
  }
  return reaches.back();
}

bool MatchesRace(const Chain& patterns, const Chain& parts, NameMatcher matches) {
  return matches(patterns[2], parts[2]) &&
         ((matches(patterns[0], parts[0]) && matches(patterns[1], parts[1])) ||
          (matches(patterns[0], parts[1]) && matches(patterns[1], parts[0])));
}

constexpr std::string_view kBeforeColumn = " column ";
constexpr std::string_view kBetweenLines = " with ";

std::string OneSite(const std::set<std::string>& lines) {
  return fmt::format("{}", fmt::join(lines, kBetweenLines));
}

std::string WithoutColumns(std::string_view site) {
  std::set<std::string> lines;
  while (!site.empty()) {
    const std::string_view line = site.substr(0, site.find(kBetweenLines));
    lines.emplace(line.substr(0, line.find(kBeforeColumn)));
    site.remove_prefix(std::min(site.size(), line.size() + kBetweenLines.size()));
  }
  return OneSite(lines);
}

bool MatchesShortFunction(std::string_view pattern, std::string_view name) {
  return IsShortFunction(pattern, name, &MatchesPattern);
}

bool MatchesShortRacePart(std::string_view pattern, std::string_view part) {
  return IsShortRacePart(pattern, part, &MatchesPattern);
}

}  // namespace

std::string_view RuleWord(FindingRule rule) {
  return std::visit([](auto member) { return Word(member); }, rule);
}

// An address would not do, since a compiler may unroll a loop or inline a function many times.
CallSites SitesOf(const ChainFrames& frames) {
  CallSites sites;
  for (const auto& [frame, earlier_objects] : frames) {
    if (frame->line <= 0) continue;
    std::string site = FileAndLine(*frame);
    if (frame->module == kPythonModule && frame->offset != 0)
      site += fmt::format("{}{}", kBeforeColumn, frame->offset);
    if (earlier_objects > 0) site += fmt::format(" (object {})", earlier_objects + 1);
    sites[NameInChain(*frame)].insert(std::move(site));
  }
  for (auto& [function, lines] : sites) lines = {OneSite(lines)};
  return sites;
}

void AddCallSites(CallSites& sites, const CallSites& more) {
  for (const auto& [function, lines] : more) {
    if (lines.empty()) continue;
    std::set<std::string>& all = sites[function];
    all.insert(lines.begin(), lines.end());
    // A child process reports no columns, and its line is no site beside those that have them.
    for (const std::string& site : std::set(all)) {
      if (const std::string plain = WithoutColumns(site); plain != site) all.erase(plain);
    }
  }
}

bool IsGlob(std::string_view pattern) {
  for (std::size_t at = 0; at < pattern.size(); at += pattern[at] == '\\' ? 2U : 1U) {
    if (pattern[at] == '*' || pattern[at] == '?') return true;
  }
  return false;
}

bool MatchesPattern(std::string_view pattern, std::string_view name) {
  // Most pairs end here, which counts when each finding is held against each entry.
  if (!pattern.empty() && pattern.back() != '*' && pattern.back() != '?' &&
      !EndsWith(name, pattern.substr(pattern.size() - 1)))
    return false;
  if (!IsGlob(pattern))
    return pattern.size() == name.size() ? pattern == name : NameIn(pattern) == name;
  std::string glob;
  for (const char letter : pattern) glob += letter == '[' ? "[[]" : std::string(1, letter);
  return fnmatch(glob.c_str(), std::string(name).c_str(), 0) == 0;
}

// The file of known findings gives a meaning to leading spaces, and to words in parentheses.
std::string PatternFor(std::string_view name) {
  std::string pattern;
  for (const char letter : name) {
    const bool begins_word = pattern.empty() || pattern.back() == ' ';
    if (letter == '*' || letter == '?' || letter == '\\' || (letter == '(' && begins_word) ||
        (letter == ' ' && pattern.empty()))
      pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

std::string NameIn(std::string_view pattern) {
  std::string name;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
    name += pattern[at];
  }
  return name;
}

bool Covers(const AuditFinding& pattern, const AuditFinding& finding, Naming naming) {
  if (pattern.rule != finding.rule || !MatchesPattern(pattern.call, finding.call)) return false;
  const bool is_full = naming == Naming::kFull;
  if (finding.IsRace())
    return MatchesRace(pattern.chain, finding.chain,
                       is_full ? &MatchesPattern : &MatchesShortRacePart);
  if (is_full) return MatchesChain(pattern.chain, finding.chain, &MatchesPattern);
  return MatchesChain(pattern.chain, finding.chain, &MatchesShortFunction) ||
         IsShortChain(pattern.chain, finding.chain, &MatchesPattern);
}

}  // namespace gpuexpect::detail
