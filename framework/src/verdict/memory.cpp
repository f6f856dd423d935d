#include "verdict/memory.h"

#include <cmath>

namespace gpuexpect::detail {
namespace {

// Where the baseline has none of it, any amount counts.
Tolerance DefaultTolerance(MemoryFigure figure) {
  constexpr double kMebibyte = 1 << 20;
  switch (figure) {
    case MemoryFigure::kPoolGrowth:
      return {0.1, 32 * kMebibyte};  // A pool grows in steps of this size.
    case MemoryFigure::kGpuPageFaults:
      return {1, 32};  // How the driver groups the faults depends on timing.
    case MemoryFigure::kMigrated:
      return {0.1, 2 * kMebibyte};
    default:
      return {0.01, 0};
  }
}

}  // namespace

std::vector<FigureVerdict> JudgeMemory(const StoredMemory& baseline, const StoredMemory& now,
                                       const Rules& rules) {
  std::vector<FigureVerdict> verdicts;
  for (const auto& [figure, amount] : baseline) {
    FigureVerdict& verdict = verdicts.emplace_back();
    verdict.name = Word(figure);
    verdict.memory = figure;
    const auto before = static_cast<double>(amount);
    verdict.baseline = before;
    const auto found = now.find(figure);
    if (found != now.end()) verdict.now = static_cast<double>(found->second);
    const ToleranceSpec* rule = RuleFor(rules, verdict.name);
    if (rule != nullptr && !rule->tolerance) {
      verdict.finding = Finding::kIgnored;
      continue;
    }
    if (!verdict.now) {
      verdict.SetMissing();
      verdict.outdated = true;
      continue;
    }
    const Tolerance tolerance =
        rule != nullptr ? Tolerance{rule->tolerance.value_or(0)} : DefaultTolerance(figure);
    const double allowed = amount == 0 ? 0 : tolerance.At(before);
    verdict.limit = std::floor(before + allowed);
    if (*verdict.now > before + allowed) {
      verdict.finding = Finding::kRegressed;
    } else if (before > *verdict.now + (*verdict.now == 0 ? 0 : tolerance.At(*verdict.now))) {
      verdict.finding = Finding::kImproved;
      verdict.outdated = true;
    }
  }
  return verdicts;
}

}  // namespace gpuexpect::detail
