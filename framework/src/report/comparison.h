// The result of `gpuexpect compare`, in each of its forms.
#pragma once

#include <functional>
#include <string>

#include "verdict/compare/paired_test.h"

namespace gpuexpect::detail {

inline constexpr const char* kComparisonFormat = "gpuexpect comparison";
inline constexpr int kComparisonVersion = 1;

std::string ComparisonText(const BuildChange& result);
// Short enough for a comment on GitHub.
std::string ComparisonMarkdown(const BuildChange& result);
std::string ComparisonJson(const BuildChange& result);
// Under GitHub Actions, annotates what has regressed and adds the Markdown to the job's summary.
void NoteComparisonOnGithub(const BuildChange& result);

// Stores a page under a file name, and returns its path from the main page.
using StorePage = std::function<std::string(const std::string& file, const std::string& html)>;
std::string ComparisonHtml(const BuildChange& result, const StorePage& store_timeline);

}  // namespace gpuexpect::detail
