// How a run differs from a baseline, with the worst change first.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "verdict/compare.h"

namespace gpuexpect::detail {

// Baseline, now, change and limit.
std::array<std::string, 4> FigureNumbers(const FigureVerdict& figure);
// "explained: a launch costs 1.42 times as much on this host".
std::string FindingPhrase(const FigureVerdict& figure);
// "+ cudaMalloc: 0 -> 1", and a line for each place.
std::string ChangePhrase(const StructureChange& change);
// A line for each place, after a line break.
std::string OriginLines(const Origins& origins);

// The verdicts that are neither unchanged nor ignored, worst first.
std::vector<const FigureVerdict*> MovedFigures(const Comparison& comparison);
// "12 figures unchanged, 1 explained". Empty if there is no figure.
std::string FigureCounts(const Comparison& comparison);

// The figures that regressed, the structure, and the other figures that moved, each line after a
// line break. With `now`, also the lines of code at fault.
std::string ChangeLines(const Comparison& comparison, const Snapshot* now);

}  // namespace gpuexpect::detail
