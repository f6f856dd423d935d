// The words that the forms of a comparison share.
#pragma once

#include <string>
#include <vector>

#include "report/text/figure_text.h"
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

// Why it has regressed or cannot be judged, in a sentence. Empty for any other verdict.
std::string CauseOfVerdict(const TestChange& test);

// Worst first. Under a row are its places if it has regressed, and its throughput if it has one.
std::vector<FigureRow> AllRows(const TestChange& test);
// Those that are not unchanged or that have a throughput, and the GPU's time.
std::vector<FigureRow> NotableRows(const TestChange& test);

// One text for each difference in structure, resources and memory. It may have further lines.
std::vector<std::string> DifferencesOf(const TestChange& test);
// The cause, the warnings and the notes.
std::vector<std::string> RemarksOn(const TestChange& test);

}  // namespace gpuexpect::detail
