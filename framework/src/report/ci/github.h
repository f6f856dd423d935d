// Annotations and the job summary of GitHub Actions. Elsewhere these functions do nothing.
#pragma once

#include <gpuexpect/detail/call_site.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/text/baseline_text.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

bool UnderGithubActions();

enum class Severity : std::uint8_t { kNotice, kWarning, kError };

// For a front that owns the output. From now on annotations are not printed, but kept until they
// are taken. Each must then begin a line.
void KeepAnnotations();
std::vector<std::string> TakeAnnotations();

// Prints an annotation. It goes on the first line of the repository that `message` blames for a
// call in `trace`, or else on `fallback`. `trace` and `fallback.file` may be null.
void Annotate(Severity severity, std::string_view title, const std::string& message,
              const Trace* trace, CallSite fallback);

// Several processes may append at once. A summary that cannot be written fails no test.
void AppendToJobSummary(const std::string& markdown);

// For a result that passes: a section of the summary, and an annotation if it is undecided or
// improved.
void NotePassingBaseline(const BaselineResult& result, std::string_view title, Front front,
                         CallSite site);

// A section of the summary with a failure's message.
std::string FailureMarkdown(std::string_view title, std::string_view message);

}  // namespace gpuexpect::detail
