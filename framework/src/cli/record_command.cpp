#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "cli/checks.h"
#include "cli/commands.h"
#include "cli/program_recording.h"
#include "code/loaded_code.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// The program or its script, whichever changed last. An output that it rewrites does not count.
std::optional<std::string> NewestFileAmong(const std::vector<std::string>& words) {
  std::optional<std::string> newest;
  for (const std::string& word : words) {
    std::error_code absent;
    const bool is_code = fs::path(word).extension() == ".py" || access(word.c_str(), X_OK) == 0;
    if (!is_code || !fs::is_regular_file(word, absent)) continue;
    if (!newest || fs::last_write_time(word) > fs::last_write_time(*newest)) newest = word;
  }
  return newest;
}

}  // namespace

int RunRecord(const RecordArguments& arguments) {
  return RecordProgram(arguments, arguments.output.value_or("")).status;
}

int RunTest(RecordArguments record, CheckArguments check) {
  check.just_recorded = true;
  ChecksFor(check);  // So that wrong use runs nothing.
  // A step that is held or sampled has no timing to calibrate.
  if (!record.hold && !record.sample) record.each = check.each;
  if (SkipsForLackOfGpu()) return kSkipped;
  const ScratchFolder cubins;
  if (check.baseline) record.cubins = fs::absolute(cubins.path());
  const JudgeTrace judge = [&](const fs::path& trace, bool program_succeeded) {
    KeepCubinsIn(cubins.path());
    check.program = NewestFileAmong(record.program);
    check.traces = {trace.string()};
    // A program that failed must not become the baseline.
    return program_succeeded ? RunCheck(check) : Status::kFailed;
  };
  return static_cast<int>(RecordAndJudge(record, judge).value_or(Status::kCannotJudge));
}

}  // namespace gpuexpect::detail
