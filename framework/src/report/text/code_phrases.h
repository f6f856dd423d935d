// The words for what has changed in a kernel's machine code.
#pragma once

#include <string>
#include <vector>

#include "code/losses.h"
#include "code/source_lines.h"
#include "verdict/code_reasons.h"

namespace gpuexpect::detail {

// "its 16-byte loads became 2-byte loads".
std::string LossPhrase(const CodeLoss& loss, const CodeFigures& before, const CodeFigures& now,
                       int compute_capability);
// "16-byte loads 1 -> 0, 2-byte loads 0 -> 8".
std::string CountsOfLoss(const CodeLoss& loss, const CodeFigures& before, const CodeFigures& now);
// Whole sentences.
const char* RemedyFor(LossKind kind);

// "it has 16 more 4-byte stores and 2 fewer branches", of the first few figures.
std::string DifferencesPhrase(const std::vector<CodeFigure>& figures, const CodeFigures& before,
                              const CodeFigures& now);
// Of a new kernel: "it has 40 bytes of stack and double precision". Empty if it has neither.
std::string CostsPhrase(const CodeFigures& kernel);

// " at convert.cu:41", or nothing.
std::string AtSourceLine(const SourceLine& line);

// What follows "is 30% slower: ".
std::string ReasonPhrase(const CodeReason& reason);

}  // namespace gpuexpect::detail
