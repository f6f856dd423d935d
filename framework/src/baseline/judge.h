// Whether a figure has changed. docs/timing.md gives the rules in words.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "baseline/measure.h"

namespace gpuexpect::detail {

// In rising order of concern.
enum class Finding : std::uint8_t { kIgnored, kUnchanged, kImproved, kUndecided, kRegressed };

constexpr auto WordsFor(Finding /*finding*/) {
  return std::array{"ignored", "unchanged", "improved", "undecided", "regressed"};
}

// Points into the trace.
struct FigureVerdict {
  std::string name;
  // At most one of these two is set. With neither, it is about a kernel's launch shapes.
  std::optional<FigureKind> kind;
  std::optional<KernelFigure> figure;
  std::string kernel;  // If it is about one.
  std::optional<double> baseline;
  std::optional<double> now;
  std::optional<double> limit;  // A worse value than this has regressed.
  Finding finding = Finding::kUnchanged;
  std::string reason;     // Why it is undecided.
  bool outdated = false;  // Storing this run's figures would settle the matter.
  Origins origins;
};

// The last one that matches, or null.
const ToleranceSpec* RuleFor(const std::vector<ToleranceSpec>& rules, const std::string& figure);

// One verdict for each figure of the baseline, and each time that it lacks.
std::vector<FigureVerdict> JudgeTiming(const Measurements& baseline, const Timing& now,
                                       const std::vector<ToleranceSpec>& rules);

// Throws Error, with the nearest names, if a rule is out of range or matches no figure.
void CheckRules(const std::vector<ToleranceSpec>& rules, const Structure& structure,
                const Measurements& now);

}  // namespace gpuexpect::detail
