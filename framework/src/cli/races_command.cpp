#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "capture/access_capture.h"
#include "cli/program_recording.h"
#include "formats/import/load_trace.h"
#include "report/races.h"
#include "report/text/phrases.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

KnownRaces KnownIn(const RacesArguments& arguments) {
  return arguments.known ? LoadKnownRaces(*arguments.known) : KnownRaces();
}

Status Judge(const fs::path& path, const RacesArguments& arguments, bool may_update) {
  const Trace trace = LoadTrace(path);
  const Pass* pass = FindPass(trace, PassKind::kRaces);
  if (pass == nullptr) {
    throw Error(fmt::format(
        "{} does not say which bytes its work touches. Make one with `gpuexpect races -o TRACE -- "
        "PROGRAM`",
        path.string()));
  }
  RaceVerdict verdict = JudgeRaces(*pass, KnownIn(arguments));
  const bool is_idle = std::all_of(pass->accesses.begin(), pass->accesses.end(), &IsThreadsTouch);
  if (is_idle && verdict.gaps.empty() && !arguments.skip_if_idle)
    verdict.gaps.emplace_back("the program put no work on a GPU that touches memory");
  fmt::print("{}", RacesText(verdict));
  if (arguments.update && may_update) {
    const KnownRaces found = EntriesFor(verdict);
    verdict.races.clear();
    const std::string file = arguments.known.value_or("");
    fmt::print("gpuexpect: added {} to {}\n",
               Counted(AddKnownRaces(file, found), "entry", "entries"), file);
    const RaceVerdict rest = JudgeRaces(*pass, KnownIn(arguments));
    if (rest.doubts.size() > verdict.doubts.size()) {
      fmt::print("{}", RacesText(rest));
      return Status::kCannotJudge;
    }
  }
  // A race is one whatever else was not seen.
  if (!verdict.races.empty()) return Status::kFailed;
  return verdict.doubts.empty() && verdict.gaps.empty() ? Status::kHolds : Status::kCannotJudge;
}

}  // namespace

int RunRaces(RecordArguments record, const RacesArguments& arguments) {
  if (record.program.empty() == arguments.traces.empty())
    throw Error("give either a program, after --, or traces to judge again");
  KnownIn(arguments);  // So that a bad file runs nothing.
  Status status = Status::kHolds;
  for (const std::string& trace : arguments.traces) {
    if (arguments.traces.size() > 1) fmt::print("== {}\n", trace);
    status = std::max(status, Judge(trace, arguments, /*may_update=*/true));
  }
  if (record.program.empty()) return static_cast<int>(status);

  if (SkipsForLackOfGpu()) return kSkipped;
  if (const std::optional<std::string> reason = WhyNoSanitizer()) throw Error(*reason);
  record.races = true;
  const std::optional<Status> judged =
      RecordAndJudge(record, [&](const fs::path& trace, bool program_succeeded) {
        return Judge(trace, arguments, program_succeeded);
      });
  if (!judged && arguments.skip_if_idle) return kSkipped;
  return static_cast<int>(judged.value_or(Status::kCannotJudge));
}

}  // namespace gpuexpect::detail
