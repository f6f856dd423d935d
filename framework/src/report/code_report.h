// The result of `gpuexpect code`, as text, Markdown, JSON and annotations.
#pragma once

#include <string>

#include "code/changes.h"

namespace gpuexpect::detail {

struct CodeReport {
  CodeChanges changes;
  std::string against;    // The other build or the baseline. Empty if the kernels are only listed.
  std::string next_step;  // A sentence, or nothing.
};

// These two cut long lists short, and the text does not under GPUEXPECT_VERBOSE.
std::string CodeText(const CodeReport& report);
std::string CodeMarkdown(const CodeReport& report);
std::string CodeJson(const CodeReport& report);

// Under GitHub Actions, annotates each loss on its line, and adds to the job's summary.
void NoteCodeOnGithub(const CodeReport& report);

}  // namespace gpuexpect::detail
