#include "api/test_races.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <utility>

#include "capture/access/host/hooks.h"
#include "capture/access_capture.h"
#include "formats/trace_file.h"
#include "report/races.h"
#include "support/output_file.h"
#include "support/settings.h"
#include "support/spelling.h"
#include "support/this_library.h"

namespace gpuexpect::detail {

TestRaces::TestRaces(std::filesystem::path known_file)
    : judge_(std::move(known_file)), updates_(SwitchSetting("GPUEXPECT_UPDATE")) {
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
  const RaceVerdict verdict = judge_.Judge(pass, {allowed, updates_});
  if (verdict.change)
    outcome.added_entries = verdict.change->added.size() + verdict.change->with_other_sites;
  if (verdict.Outcome() == RaceOutcome::kNoRace) return outcome;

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
