#include "api/test_races.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <utility>

#include "analysis/blame.h"
#include "capture/access/host/hooks.h"
#include "capture/access_capture.h"
#include "formats/trace_file.h"
#include "report/races.h"
#include "support/output_file.h"
#include "support/settings.h"
#include "support/spelling.h"
#include "support/this_library.h"

namespace gpuexpect::detail {
namespace {

RaceVerdict JudgeBut(const Pass& pass, const KnownRaces& known,
                     const std::vector<std::string>& allowed) {
  return JudgeRaces(pass, known, [&](const Race& race) {
    return std::any_of(allowed.begin(), allowed.end(), [&](const std::string& glob) {
      return glob == "*" || IsBelowFunction(pass.calls[pass.accesses[race.first].call], glob) ||
             IsBelowFunction(pass.calls[pass.accesses[race.second].call], glob);
    });
  });
}

}  // namespace

TestRaces::TestRaces(std::filesystem::path known_file)
    : known_file_(std::move(known_file)),
      updates_(SwitchSetting("GPUEXPECT_UPDATE")),
      known_(LoadKnownRaces(known_file_)) {
  CaptureAccessesOnceCudaStarts();
}

TestRaces::Outcome TestRaces::Judge(const std::vector<std::string>& allowed,
                                    const std::filesystem::path& trace_file) {
  std::optional<ProgramRun> run = TakeAccesses(NewGaps::kLast);
  if (!run) return {};
  Trace trace{run->device, /*cold=*/true, {}};
  const Pass& pass = trace.passes.emplace_back(std::move(run->run.pass));
  Outcome outcome;
  outcome.operations = pass.ops.size();
  RaceVerdict verdict = JudgeBut(pass, known_, allowed);
  if (updates_ && !verdict.races.empty()) {
    outcome.added_entries = AddKnownRaces(known_file_, EntriesFor(verdict));
    known_ = LoadKnownRaces(known_file_);
    verdict = JudgeBut(pass, known_, allowed);
  }
  if (verdict.races.empty() && verdict.doubts.empty() && verdict.gaps.empty()) return outcome;

  outcome.text = RacesText(verdict);
  if (!verdict.races.empty())
    outcome.text += fmt::format("To accept a race that is intended, run with {}", UpdateOption());
  SaveTrace(trace, trace_file);
  outcome.page = std::filesystem::path(trace_file).replace_extension(".html");
  WriteWholeFile(*outcome.page, RacesHtml(verdict, trace_file.stem()));
  return outcome;
}

void TestRaces::LeaveOut() { TakeAccesses(NewGaps::kAreForgotten); }

std::filesystem::path LibraryToPreload() {
  if (const std::optional<std::string> reason = WhyNoSanitizer()) throw Error(*reason);
  return std::filesystem::path(ThisLibrary()).replace_filename(kPreloadedLibrary);
}

}  // namespace gpuexpect::detail
