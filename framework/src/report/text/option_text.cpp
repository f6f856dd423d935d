#include "report/text/option_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "report/markup.h"
#include "support/spelling.h"

namespace gpuexpect::detail {
namespace {

// A count that moves by more than this share is unlikely to be one more iteration of a solver.
constexpr double kLargestCountChange = 0.25;
constexpr std::size_t kMostNamed = 2;

using Changes = std::vector<const StructureChange*>;

struct OptionName {
  const char* method;
  const char* flag;
  const char* keyword;
};
constexpr OptionName kCountTolerance{"CountTolerance", "--count-tolerance", "count_tolerance"};
constexpr OptionName kIgnoreStructure{"IgnoreStructure", "--ignore-structure", "ignore_structure"};
constexpr OptionName kIgnore{"Ignore", "--ignore", "ignore"};

// One for each glob, or in Python one for them all.
void AddOptions(Front front, const OptionName& name, const std::set<std::string>& globs,
                std::optional<double> share, std::vector<std::string>& options) {
  const auto number = [&](const char* before) {
    return share ? fmt::format("{} {}", before, *share) : "";
  };
  std::vector<std::string> items;
  for (const std::string& glob : globs) {
    if (front == Front::kCommand) {
      options.push_back(fmt::format("{} {}{}", name.flag, OneLine(ShellWord(glob)), number("")));
    } else if (SpellsForPython()) {
      items.push_back(fmt::format("{:?}{}", glob, number(":")));
    } else {
      options.push_back(fmt::format("{}({:?}{})", name.method, glob, number(",")));
    }
  }
  if (items.empty()) return;
  options.push_back(fmt::format("{}={}{}{}", name.keyword, share ? '{' : '[',
                                fmt::join(items, ", "), share ? '}' : ']'));
}

// Those that do not merely follow from another.
Changes Causes(const std::vector<StructureChange>& changes) {
  Changes causes;
  for (const StructureChange& change : changes) {
    const auto leads_to_it = [&](const StructureChange* work) {
      return FollowsFrom(change, *work);
    };
    if (std::none_of(causes.begin(), causes.end(), leads_to_it)) causes.push_back(&change);
  }
  return causes;
}

// One for each entry, or for each section that has many.
std::set<std::string> GlobsFor(const Changes& changes) {
  std::map<Section, std::set<std::string>> by_section;
  for (const StructureChange* change : changes) {
    const auto& [section, name] = change->key;
    const std::size_t arguments = name.find('<');
    by_section[section].insert(arguments == std::string::npos ? name
                                                              : name.substr(0, arguments) + "<*");
  }
  std::set<std::string> globs;
  for (const auto& [section, names] : by_section) {
    for (const std::string& name : names)
      globs.insert(fmt::format("{} {}", Word(section), names.size() > kMostNamed ? "*" : name));
  }
  return globs;
}

std::vector<std::string> ForCounts(const Changes& changes, Front front) {
  double share = 0;
  for (const StructureChange* change : changes) share = std::max(share, change->Share());
  // The next twentieth above it, so that the next run has room too.
  share = (std::floor(share * 20) + 1) / 20;
  const std::set<std::string> globs = GlobsFor(changes);
  std::vector<std::string> options;
  AddOptions(front, kCountTolerance, globs.size() > kMostNamed ? std::set<std::string>{"*"} : globs,
             share, options);
  return options;
}

// An autotuner puts one kernel in another's place, and an allocator queries events when it must.
bool MayComeAndGo(const StructureChange& change, const Changes& all) {
  const auto replaces_it = [&](const StructureChange* other) {
    return other->key.first == Section::kKernels &&
           (other->now > other->baseline) != (change.now > change.baseline);
  };
  return change.key.first == Section::kQueries ||
         (change.key.first == Section::kKernels &&
          std::any_of(all.begin(), all.end(), replaces_it));
}

// Whether a figure has regressed in a way that a few more iterations would not explain.
bool HasOwnCause(const FigureVerdict& figure) {
  if (figure.finding != Finding::kRegressed) return false;
  if (!figure.memory && !figure.kind) return figure.figure == KernelFigure::kLocalBytes;
  return figure.memory || figure.kind == FigureKind::kKernelTime ||
         figure.now > figure.baseline.value_or(0) * (1 + kLargestCountChange);
}

}  // namespace

std::string FittingOptions(const Comparison& comparison, Front front) {
  const std::vector<const FigureVerdict*> figures = comparison.Verdicts();
  if (std::any_of(figures.begin(), figures.end(),
                  [](const auto* one) { return HasOwnCause(*one); }))
    return "";
  const Changes causes = Causes(comparison.structure.changes);
  Changes counts;
  Changes others;
  for (const StructureChange* change : causes) {
    const bool small =
        change->Share() <= kLargestCountChange && change->key.first != Section::kEdges;
    if (!small && !MayComeAndGo(*change, causes)) return "";
    (small ? counts : others).push_back(change);
  }
  std::vector<std::string> options = ForCounts(counts, front);
  AddOptions(front, kIgnoreStructure, GlobsFor(others), std::nullopt, options);

  // Another configuration of one kernel has another shape, and its resources change with it.
  std::set<std::string> reshaped;
  for (const FigureVerdict& verdict : comparison.kernels.verdicts) {
    if (verdict.finding == Finding::kRegressed && !verdict.figure) reshaped.insert(verdict.kernel);
  }
  std::set<std::string> globs;
  for (const FigureVerdict& verdict : comparison.kernels.verdicts) {
    if (verdict.finding != Finding::kRegressed || reshaped.count(verdict.kernel) == 0) continue;
    const bool whole = reshaped.size() == 1 && verdict.kernel.find('<') == std::string::npos;
    globs.insert(whole ? verdict.name : verdict.name.substr(0, verdict.name.find(' ')) + " *");
  }
  AddOptions(front, kIgnore, globs, std::nullopt, options);
  if (options.empty()) return "";
  constexpr const char* kIfItVaries =
      "\nIf unchanged code varies like this, as a solver or an autotuner does";
  // A test's own baseline learns what varies. One from a trace, or without times, may not.
  if (front == Front::kTest && comparison.processes >= kProcesses) return "";
  if (front == Front::kTest && comparison.processes > 0) {
    return fmt::format("{}, update the baseline: from {} processes it learns what varies.",
                       kIfItVaries, kProcesses);
  }
  if (!comparison.renames.empty()) return "";
  return fmt::format("{}, add {}{}", kIfItVaries,
                     front == Front::kTest ? Spelt("BaselineOptions().", "") : "",
                     fmt::join(options, front == Front::kTest ? Spelt(".", ", ") : " "));
}

}  // namespace gpuexpect::detail
