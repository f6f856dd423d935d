#include "report/ci/github.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "analysis/blame.h"
#include "report/markup.h"
#include "report/text/baseline_text.h"
#include "support/settings.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// GitHub drops a step's whole summary past 1 MiB.
constexpr std::uintmax_t kMostSummaryBytes = 1'000'000;

std::mutex annotations_mutex;
std::optional<std::vector<std::string>> kept_annotations;

std::string Property(std::string_view text) { return PercentEncoded(text, "%\r\n:,"); }

// A compiler's relative path, as ccache's base_dir makes them, starts in the folder where it ran.
// That is one of the build's, and so the program's own or one above it.
fs::path SourcePath(const fs::path& file) {
  std::error_code absent;
  fs::path from_here = fs::absolute(file, absent);
  if (file.is_absolute() || fs::exists(from_here, absent)) return from_here;
  for (fs::path folder = fs::read_symlink("/proc/self/exe", absent); folder.has_relative_path();) {
    folder = folder.parent_path();
    if (fs::exists(folder / file, absent)) return folder / file;
  }
  return from_here;
}

// "file=...,line=...," or nothing for a file outside the repository.
std::optional<std::string> PlaceProperties(const std::string& file, int line) {
  std::error_code outside;
  const fs::path path =
      fs::relative(SourcePath(file), TextSetting("GITHUB_WORKSPACE").value_or("."), outside);
  if (path.empty() || *path.begin() == ".." || line <= 0) return std::nullopt;
  return fmt::format("file={},line={},", Property(path.string()), line);
}

// Of the places that the message mentions and that are in the repository, the first.
std::optional<std::string> FirstMentioned(const std::string& message,
                                          const std::set<std::pair<std::string, int>>& places) {
  std::optional<std::string> first;
  std::size_t earliest = std::string::npos;
  for (const auto& [file, line] : places) {
    const std::string mention = " " + FileAndLine({file, line, "", "", 0});
    std::size_t at = message.find(mention);
    // Line 8 is not mentioned by line 80.
    while (at != std::string::npos &&
           std::isdigit(static_cast<unsigned char>(message[at + mention.size()])) != 0) {
      at = message.find(mention, at + 1);
    }
    const std::optional<std::string> properties =
        at < earliest ? PlaceProperties(file, line) : std::nullopt;
    if (!properties) continue;
    earliest = at;
    first = properties;
  }
  return first;
}

// A line inside a kernel says more than the line that launched it.
std::optional<std::string> FirstBlamedPlace(const std::string& message, const Trace& trace) {
  std::set<std::pair<std::string, int>> in_kernels;
  std::set<std::pair<std::string, int>> of_calls;
  std::set<const Stack*> seen;
  for (const Pass& pass : trace.passes) {
    for (const SampleCount& sample : pass.samples)
      in_kernels.emplace(sample.file.str(), sample.line);
    for (const Call& call : pass.calls) {
      const SourceLocation* site =
          seen.insert(call.stack.get()).second ? BlameFor(call).Line() : nullptr;
      if (site != nullptr && !site->file.empty()) of_calls.emplace(site->file, site->line);
    }
  }
  const std::optional<std::string> place = FirstMentioned(message, in_kernels);
  return place ? place : FirstMentioned(message, of_calls);
}

}  // namespace

bool UnderGithubActions() { return TextSetting("GITHUB_ACTIONS") == "true"; }

void KeepAnnotations() {
  const std::scoped_lock lock(annotations_mutex);
  if (!kept_annotations) kept_annotations.emplace();
}

std::vector<std::string> TakeAnnotations() {
  const std::scoped_lock lock(annotations_mutex);
  return kept_annotations ? std::exchange(*kept_annotations, {}) : std::vector<std::string>();
}

void Annotate(Severity severity, std::string_view title, const std::string& message,
              const Trace* trace, CallSite fallback) {
  if (!UnderGithubActions()) return;
  constexpr std::array kCommands{"notice", "warning", "error"};
  std::optional<std::string> place =
      trace != nullptr ? FirstBlamedPlace(message, *trace) : std::nullopt;
  if (!place && fallback.file != nullptr) place = PlaceProperties(fallback.file, fallback.line);
  std::string command =
      fmt::format("::{} {}title={}::{}", kCommands.at(static_cast<std::size_t>(severity)),
                  place.value_or(""), Property(title), PercentEncoded(message, "%\r\n"));
  const std::scoped_lock lock(annotations_mutex);
  if (kept_annotations) {
    kept_annotations->push_back(std::move(command));
  } else {
    // The runner reads a command only at the start of a line, and the test may have left one open.
    std::cout << '\n' + command + '\n' << std::flush;
  }
}

void AppendToJobSummary(const std::string& markdown) {
  const std::optional<std::string> path = TextSetting("GITHUB_STEP_SUMMARY");
  if (!path) return;
  std::error_code absent;
  const std::uintmax_t size = fs::exists(*path, absent) ? fs::file_size(*path, absent) : 0;
  if (size >= kMostSummaryBytes) return;
  std::string text = markdown + "\n";
  if (size + text.size() >= kMostSummaryBytes) {
    // Padded up to the limit, so that it is said once.
    text = "The summary is full. The rest is in the log.\n";
    text.resize(std::max<std::size_t>(text.size(), kMostSummaryBytes - size), '\n');
  }
  // Unbuffered, so that it is one write and no other process's text lands inside it.
  std::ofstream file;
  file.rdbuf()->pubsetbuf(nullptr, 0);
  file.open(*path, std::ios::app | std::ios::binary);
  file << text;
}

void NotePassingBaseline(const BaselineResult& result, std::string_view title, Front front,
                         CallSite site) {
  AppendToJobSummary(BaselineMarkdown(result, title, front));
  const Finding finding = result.comparison.finding();
  if (result.status != BaselineResult::Status::kCompared || finding == Finding::kUnchanged) return;
  Annotate(finding == Finding::kUndecided ? Severity::kWarning : Severity::kNotice, title,
           BaselineText(result, front), nullptr, site);
}

std::string FailureMarkdown(std::string_view title, std::string_view message) {
  return fmt::format("### :x: {}\n\n{}", MarkdownCode(title), MarkdownBlock(message));
}

}  // namespace gpuexpect::detail
