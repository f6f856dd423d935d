#include "verdict/rules.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "support/prefixes.h"
#include "trace/nearest.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// After the space, a kernel is named as in a selector.
bool Matches(const ToleranceSpec& rule, std::string_view name) {
  const std::string glob = WithoutEnclosingParameters(rule.glob);
  if (MatchesGlob(glob, name)) return true;
  const std::size_t in_glob = glob.find(' ');
  const std::size_t in_name = name.find(' ');
  return in_glob != std::string::npos && in_name != std::string_view::npos &&
         MatchesGlob(glob.substr(0, in_glob), name.substr(0, in_name)) &&
         MatchesFunction(glob.substr(in_glob + 1), name.substr(in_name + 1));
}

const ToleranceSpec* LastFor(const Rules& rules, const std::vector<std::string>& names,
                             bool is_timing) {
  const auto rule = std::find_if(rules.rbegin(), rules.rend(), [&](const ToleranceSpec& one) {
    return (is_timing || !one.only_timing) &&
           std::any_of(names.begin(), names.end(),
                       [&](const std::string& name) { return Matches(one, name); });
  });
  return rule != rules.rend() ? &*rule : nullptr;
}

// Whether or not this run has them.
std::set<std::string> FigureNames(const Structure& structure) {
  std::set<std::string> names;
  for (const FigureKind kind : Members<FigureKind>()) {
    if (!HasSubject(kind)) names.emplace(Word(kind));
  }
  for (const char* word : WordsFor(MemoryFigure{})) names.emplace(word);
  for (const auto& [key, count] : structure) {
    if (key.first != Section::kKernels) continue;
    for (const char* word : WordsFor(KernelFigure{}))
      names.insert(fmt::format("{} {}", word, key.second));
    names.insert(fmt::format("{} {}", kLaunchShapeFigure, key.second));
    names.insert(FigureKey{FigureKind::kKernelTime, key.second}.Name());
  }
  return names;
}

// An entry need not exist, since a rule may be for one that comes and goes.
void RequireSection(const std::string& glob) {
  constexpr auto kSections = WordsFor(Section{});
  const std::string first_word = glob.substr(0, glob.find(' '));
  const bool reaches_entries = first_word.find('*') != std::string::npos;
  const auto matches = [&](const char* section) { return MatchesGlob(first_word, section); };
  if (StartsWith(glob, "*") || ((reaches_entries || first_word != glob) &&
                                std::any_of(kSections.begin(), kSections.end(), matches))) {
    return;
  }
  throw Error(fmt::format(
      "{:?} is not a section and an entry, such as \"calls cudaEvent*\". The sections are {}", glob,
      fmt::join(kSections, ", ")));
}

}  // namespace

const ToleranceSpec* RuleFor(const Rules& rules, const FigureKey& timing) {
  return LastFor(rules, {timing.Name(), FigureKey{timing.kind, timing.subject}.Name()},
                 /*is_timing=*/true);
}

const ToleranceSpec* RuleFor(const Rules& rules, const std::string& name) {
  return LastFor(rules, {name}, /*is_timing=*/false);
}

bool NamesTheFigure(const ToleranceSpec& rule, const FigureKey& timing) {
  return !MatchesGlob(rule.glob, HasSubject(timing.kind) ? FigureKey{timing.kind}.Name() : "_us");
}

void CheckRules(const BaselineRules& rules) {
  for (const Rules* list : {&rules.figures, &rules.structure}) {
    for (const ToleranceSpec& rule : *list) {
      const double tolerance = rule.tolerance.value_or(1);
      // A count can be made exact again after a wider rule.
      const bool in_range = tolerance > 0 || (tolerance == 0 && list == &rules.structure);
      if (!in_range || !std::isfinite(tolerance))
        throw Error(fmt::format("the tolerance {} is not above 0. Give 0.05 for 5%", tolerance));
    }
  }
  for (const ToleranceSpec& rule : rules.structure) RequireSection(rule.glob);
}

void RequireRulesToMatch(const Rules& figures, const Structure& structure,
                         const Measurements& now) {
  if (figures.empty() || now.figures.empty()) return;
  std::set<std::string> names = FigureNames(structure);
  for (const auto& [key, figure] : now.figures) names.insert(key.Name());
  for (const ToleranceSpec& rule : figures) {
    const auto matches = [&](const std::string& name) { return Matches(rule, name); };
    if (std::none_of(names.begin(), names.end(), matches)) {
      throw Error(fmt::format("no figure matches {:?}. {}", rule.glob,
                              Nearest(rule.glob, names, "figures")));
    }
  }
}

}  // namespace gpuexpect::detail
