// The words that the forms of a comparison share.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "verdict/compare/paired_test.h"

namespace gpuexpect::detail {

// "12 tests: 1 regressed, 11 unchanged".
std::string ComparisonHeadline(const BuildChange& result);
// Sentences on the thresholds, and on what the reader should know of the whole run.
std::vector<std::string> ComparisonNotes(const BuildChange& result);

// With its program, if the result has several.
std::string TestTitle(const BuildChange& result, const TestChange& test);

// "[2] " for a test's second Record, and nothing for the first.
std::string RecordPrefix(std::size_t record);

struct FigureRow {
  std::string name;
  const FigureChange* figure = nullptr;

  // Old, new, change, interval and verdict.
  [[nodiscard]] std::array<std::string, 5> Cells() const;
  // Its throughput on each side. Empty if none is declared.
  [[nodiscard]] std::string Rates() const;
  // If it has regressed, a line for each place, after a line break.
  [[nodiscard]] std::string Places() const;
};
inline constexpr std::array kFigureColumns{"old", "new", "change", "95% interval", "verdict"};

// Worst first.
std::vector<FigureRow> AllRows(const TestChange& test);
// Those that are not unchanged or that have a throughput, and the GPU's time.
std::vector<FigureRow> NotableRows(const TestChange& test);

// One text for each difference in structure, resources and memory. It may have further lines.
std::vector<std::string> DifferencesOf(const TestChange& test);
// The cause, the warnings and the notes.
std::vector<std::string> RemarksOn(const TestChange& test);

}  // namespace gpuexpect::detail
