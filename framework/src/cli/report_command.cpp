#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <filesystem>
#include <utility>

#include "cli/commands.h"
#include "formats/import/load_trace.h"
#include "report/races.h"
#include "report/view.h"
#include "support/output_file.h"
#include "trace/evidence.h"
#include "trace/ranges.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

std::string FormatOf(const ReportArguments& arguments) {
  const fs::path extension = fs::path(arguments.output).extension();
  if (arguments.format) return *arguments.format;
  if (extension == ".md") return "markdown";
  return extension == ".json" ? "perfetto" : "html";
}

std::string ReportOf(const ReportArguments& arguments) {
  std::vector<std::string> paths{arguments.trace};
  if (arguments.against) paths.push_back(*arguments.against);
  const bool same_name =
      paths.size() > 1 && fs::path(paths[0]).filename() == fs::path(paths[1]).filename();
  std::vector<Trace> traces;
  Report report;
  for (const std::string& path : paths) {
    std::error_code absent;
    if (fs::is_regular_file(path, absent) && fs::equivalent(path, arguments.output, absent))
      throw Error(fmt::format("the report would replace the trace {}", path));
    Trace& trace = traces.emplace_back(LoadTrace(path));
    if (const Pass* pass = FindPass(trace, PassKind::kRaces)) {
      if (arguments.against || arguments.range || FormatOf(arguments) != "html")
        throw Error(path +
                    " was made to find races. Its report is in HTML, of the whole of it alone");
      return RacesHtml(RaceJudge().Judge(*pass), fs::path(path).filename().string());
    }
    if (arguments.range) trace = Narrowed(std::move(trace), {*arguments.range, std::nullopt});
    report.runs.push_back(ViewOf(trace, same_name ? path : fs::path(path).filename().string()));
  }
  if (arguments.against) report.changes = ChangesBetween(traces.back(), traces.front());

  const std::string format = FormatOf(arguments);
  const auto write = format == "html"       ? &HtmlReport
                     : format == "markdown" ? &MarkdownReport
                                            : &PerfettoReport;
  return write(report);
}

}  // namespace

Status RunReport(const ReportArguments& arguments) {
  WriteWholeFile(arguments.output, ReportOf(arguments));
  // That may be standard output itself.
  if (!IsWrittenThrough(arguments.output)) fmt::print("gpuexpect: wrote {}\n", arguments.output);
  return Status::kHolds;
}

}  // namespace gpuexpect::detail
