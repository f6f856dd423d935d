#include "fuzz/read_anything.h"

#include <gpuexpect/core.h>

#include "api/recording_access.h"
#include "code/code_file.h"
#include "code/extraction.h"
#include "formats/import/load_trace.h"
#include "formats/trace_file.h"
#include "report/code_report.h"
#include "report/races.h"
#include "report/summary.h"
#include "report/text/audit_text.h"
#include "report/text/baseline_text.h"
#include "report/text/changes_text.h"
#include "report/view.h"
#include "support/mapped_file.h"
#include "trace/evidence.h"
#include "trace/steps.h"
#include "verdict/baseline/candidates.h"

namespace {

namespace ge = gpuexpect;
using namespace gpuexpect::detail;

template <typename Step>
bool Try(const Step& step) {
  try {
    step();
    return true;
  } catch (const ge::Error&) {
    return false;
  }
}

void Ask(const ge::Recording& run) {
  const ge::Selector first = ge::Operations().Nth(0);
  const ge::Selector second = ge::Operations().Nth(1);
  Try([&] { run.HappensBefore(first, second); });
  Try([&] { run.HappensBeforePairwise(ge::Copies(), ge::Kernels()); });
  Try([&] { run.Independent(ge::Copies(), ge::Kernels()); });
  Try([&] { run.ForksFromAndJoins("*"); });
  Try([&] { run.WhyNoOverlap(first, second); });
  Try([&] { run.StartLatency(); });
  Try([&] { run.QueueTime(ge::Operations()); });
  Try([&] { run.PeakMemory(); });
  Try([&] { run.RetainedMemory(); });
  Try([&] { run.Calls(ge::CaptureEscapes()); });
  Try([&] { run.Waits({ge::Allow::In("*"), ge::Allow::FirstUse().Times(1)}); });
  Try([&] { ge::experimental::CountersOf(run); });
  Try([&] { ge::experimental::ProfileOf(run); });
}

void Show(const Trace& trace) {
  Try([&] {
    const Summary summary = Summarize(trace, SpecOf(ge::Copies()), SpecOf(ge::Kernels()));
    SummaryText(summary);
    SummaryJson(summary);
  });
  Try([&] {
    const Report report{{ViewOf(trace, "run")}, ChangesBetween(trace, trace)};
    for (const auto write : {&HtmlReport, &MarkdownReport, &PerfettoReport}) write(report);
  });
}

void ShowRaces(const Pass& pass) {
  const RaceVerdict verdict = RaceJudge().Judge(pass);
  RacesText(verdict);
  RacesHtml(verdict, "run");
}

void UseTrace(const std::filesystem::path& path) {
  const ge::Recording run = ge::Recording::Load(path);
  if (const Pass* pass = FindPass(RecordingAccess::TraceOf(run), PassKind::kRaces))
    Try([&] { ShowRaces(*pass); });
  Ask(run);
  Show(RecordingAccess::TraceOf(run));
  Try([&] { Show(RecordingAccess::TraceOf(run.In("*", 0))); });
  Try([&] { Show(Steps(RecordingAccess::TraceOf(run), "*").AsSamples()); });
}

void UseBaseline(const std::filesystem::path& path) {
  static const Trace kTrace = LoadTrace(SOURCE_FOLDER "/framework/tests/formats/trace_v3.json");
  LoadBaseline(path);
  BaselineRequest request;
  request.file = path;
  Try([&] { BaselineMarkdown(CheckBaseline(kTrace, request), "title", Front::kTest); });
}

void UseCandidate(const std::filesystem::path& path) {
  const Candidate candidate = LoadCandidate(path);
  const Contribution& one = candidate.contribution;
  Merged({one, one});
  ChangeLines(Compare(Updated(std::nullopt, one), SnapshotOf(one), candidate.rules), nullptr);
}

void ShowAudit(const AuditResults& results, const std::filesystem::path& known_file) {
  AuditSummaryText(SummarizeAudit({results}, results.known_file, known_file), SIZE_MAX);
}

void UseKnownFindings(const std::filesystem::path& path) {
  static const AuditResults kResults =
      LoadAuditResultsFile(SOURCE_FOLDER "/framework/tests/formats/audit_v1/histogram.audit");
  ShowAudit(kResults, path);
}

void UseAuditResults(const std::filesystem::path& path) {
  ShowAudit(LoadAuditResultsFile(path),
            SOURCE_FOLDER "/framework/tests/formats/known_findings_v1.json");
}

void UseCodeBaseline(const std::filesystem::path& path) {
  static const CompiledCode kCode =
      LoadCodeBaseline(SOURCE_FOLDER "/framework/tests/formats/code_v1.json");
  const CompiledCode stored = LoadCodeBaseline(path);
  for (const CodeReport& report : {CodeReport{CodeChangesBetween(stored, kCode), "old", ""},
                                   CodeReport{CodeChangesBetween(kCode, stored), "old", ""}}) {
    for (const auto write : {&CodeText, &CodeMarkdown, &CodeJson}) write(report);
  }
}

// As PTX, as a listing of nvdisasm's, and as a cubin.
void UseDeviceCode(const std::filesystem::path& path) {
  const MappedFile file(path);
  FunctionsInPtx(file.bytes());
  const CodeOrigin kernel{"", {}, "k"};
  LineInListing(file.bytes(), {&kernel, CodeFigure::kDivision64});
  MembersOfThinArchive(path);
  ReadFunctions(file.bytes(), "");
}

}  // namespace

bool ReadAnything(const std::filesystem::path& path) {
  return Try([&] { UseTrace(path); }) || Try([&] { UseBaseline(path); }) ||
         Try([&] { UseCandidate(path); }) || Try([&] { UseKnownFindings(path); }) ||
         Try([&] { UseAuditResults(path); }) || Try([&] { UseCodeBaseline(path); }) ||
         Try([&] { UseDeviceCode(path); });
}
