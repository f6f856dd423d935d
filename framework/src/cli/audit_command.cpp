#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <iterator>

#include "cli/commands.h"
#include "cli/orphans.h"
#include "findings/audit_summary.h"
#include "report/text/audit_text.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

std::vector<AuditResults> ResultsIn(std::vector<std::string> folders) {
  if (const auto nearby = InNearbyBuild(kAuditFolderName); nearby && folders.empty())
    folders.push_back(*nearby);
  std::vector<AuditResults> all;
  for (const std::string& folder : folders) {
    std::vector<AuditResults> results = LoadAuditResults(folder);
    std::move(results.begin(), results.end(), std::back_inserter(all));
  }
  if (all.empty()) {
    throw Error(fmt::format(
        "there are no results of an audit. Run the tests on a GPU first, and name the folder {} if "
        "it is not here or in build/",
        kAuditFolderName));
  }
  return all;
}

}  // namespace

Status RunAudit(const AuditArguments& arguments) {
  constexpr std::size_t kMostListed = 20;
  const std::vector<AuditResults> results = ResultsIn(arguments.folders);
  const std::set<fs::path> files = KnownFilesOf(results);
  if (arguments.known && files.size() > 1) {
    throw Error(
        fmt::format("--known names one file, but these results are for {}. Name the "
                    "folders of the programs that share it",
                    files.size()));
  }
  Status status = Status::kHolds;
  for (const fs::path& file : files) {
    if (!arguments.known && !fs::exists(file.parent_path().parent_path())) {
      throw Error(
          fmt::format("the results are for {}, which is on another machine. Name that file "
                      "here with --known",
                      file.string()));
    }
    AuditSummary summary = SummarizeAudit(results, file, arguments.known.value_or(file));
    if (arguments.update) StoreFindings(summary);
    fmt::print("{}", AuditSummaryText(summary, arguments.all ? SIZE_MAX : kMostListed));
    NoteAuditOnGithub(summary, AnnotateNew::kYes);
    if (summary.HasNew()) {
      status = Status::kFailed;
    } else if (!summary.lacking.empty() && !arguments.update) {
      status = Worse(status, Status::kCannotJudge);
    }
  }
  return status;
}

}  // namespace gpuexpect::detail
