#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <filesystem>
#include <utility>

#include "capture/access_capture.h"
#include "cli/program_recording.h"
#include "formats/import/load_trace.h"
#include "report/races.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

Status Judge(RaceJudge& judge, const fs::path& path, const RacesArguments& arguments,
             bool may_update) {
  const Trace trace = LoadTrace(path);
  const Pass* pass = FindPass(trace, PassKind::kRaces);
  if (pass == nullptr) {
    throw Error(fmt::format(
        "{} does not say which bytes its work touches. Make one with `gpuexpect races -o TRACE -- "
        "PROGRAM`",
        path.string()));
  }
  const RaceVerdict verdict =
      judge.Judge(*pass, {{}, arguments.update && may_update, !arguments.skip_if_idle});
  fmt::print("{}", RacesText(verdict));
  if (verdict.change)
    fmt::print("{}", AddedRacesText(*verdict.change, arguments.known.value_or("")));
  if (verdict.Outcome() == RaceOutcome::kRace) return Status::kFailed;
  return verdict.Outcome() == RaceOutcome::kNoRace ? Status::kHolds : Status::kCannotJudge;
}

}  // namespace

int RunRaces(RecordArguments record, const RacesArguments& arguments) {
  if (record.program.empty() == arguments.traces.empty())
    throw Error("give either a program, after --, or traces to judge again");
  RaceJudge judge(arguments.known);  // Now, so that a bad file runs nothing.
  Status status = Status::kHolds;
  for (const std::string& trace : arguments.traces) {
    if (arguments.traces.size() > 1) fmt::print("== {}\n", trace);
    status = Worse(status, Judge(judge, trace, arguments, /*may_update=*/true));
  }
  if (record.program.empty()) return static_cast<int>(status);

  if (SkipsForLackOfGpu()) return kSkipped;
  if (const std::optional<std::string> reason = WhyNoSanitizer()) throw Error(*reason);
  record.races = true;
  const std::optional<Status> judged =
      RecordAndJudge(record, [&](const fs::path& trace, bool program_succeeded) {
        return Judge(judge, trace, arguments, program_succeeded);
      });
  if (!judged && arguments.skip_if_idle) return kSkipped;
  return static_cast<int>(judged.value_or(Status::kCannotJudge));
}

}  // namespace gpuexpect::detail
