// What has changed, in one sentence for each cause.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "verdict/compare.h"

namespace gpuexpect::detail {

// Changes of these sections can explain a figure, so they come before the figures, in this order.
inline constexpr std::array kSectionsBeforeFigures{
    Section::kEscapes,    Section::kLegacyStream,      Section::kWaits,
    Section::kKernels,    Section::kTransfers,         Section::kBytes,
    Section::kPriorities, Section::kProgrammaticEdges, Section::kEdges};
inline constexpr std::array kSectionsAfterFigures{Section::kEvents, Section::kCalls,
                                                  Section::kQueries, Section::kOtherSteps};

// Points into the trace.
struct ChangeCause {
  std::string sentence;  // "mix is 4.3% slower", with no capital and no full stop.
  std::string work;      // The label of the kernel or transfer, if it is about one.
  Origins origins;
};

// The changes of structure and the regressions that follow from no other, the likeliest cause of
// the rest first.
std::vector<ChangeCause> CausesOf(const Comparison& comparison);

// For each of its renames, a sentence such as
// "small<float> became small<float, false>, which spills 256 bytes and is 25% slower".
std::vector<std::string> PairPhrases(const Comparison& comparison);

}  // namespace gpuexpect::detail
