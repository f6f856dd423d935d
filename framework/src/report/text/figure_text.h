// Verdicts on figures as words and as tables, for baselines and comparisons alike.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "verdict/compare.h"

namespace gpuexpect::detail {

// How much worse it is, as a share of the baseline. A gain is below zero.
double Loss(const FigureVerdict& figure);
// By how much it has risen, in its own unit. Zero unless both sides have it.
double Rise(const FigureVerdict& figure);
// Whether a reader would not call it unchanged, whatever its limit is.
bool HasMovedFar(const FigureVerdict& figure);

// The verdicts that are neither unchanged nor ignored, worst first.
std::vector<const FigureVerdict*> MovedFigures(const Comparison& comparison);
// "12 figures within limits, 1 explained". Empty if there is no figure.
std::string FigureCounts(const Comparison& comparison);

struct FigureCells {
  std::string baseline;
  std::string now;
  std::string change;
  std::string bound;    // The limit, or for pairs of processes the interval.
  std::string verdict;  // "explained: a launch costs 1.42 times as much on this host".

  [[nodiscard]] std::array<std::string, 5> InOrder() const {
    return {baseline, now, change, bound, verdict};
  }
};
FigureCells CellsOf(const FigureVerdict& figure);

using FigureColumns = std::array<const char*, 5>;
inline constexpr FigureColumns kBaselineColumns{"baseline", "now", "change", "limit", "verdict"};
inline constexpr FigureColumns kPairColumns{"old", "new", "change", "95% interval", "verdict"};

struct FigureRow {
  std::string name;
  const FigureVerdict* figure = nullptr;
  std::string lines_under;  // Each after a line break.
};

// Both are empty without rows. Each line of the first is indented, and comes after a line break.
std::string TextTable(const FigureColumns& columns, const std::vector<FigureRow>& rows);
std::string MarkdownTable(const FigureColumns& columns, const std::vector<FigureRow>& rows);

}  // namespace gpuexpect::detail
