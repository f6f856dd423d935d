#include "processes/run_again.h"

#include <filesystem>
#include <stdexcept>

#include "formats/import/load_trace.h"
#include "formats/trace_file.h"
#include "processes/program.h"
#include "support/child_process.h"
#include "support/scratch_folder.h"
#include "support/settings.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// The file that the recording is wanted in. Its name says which recording that is.
constexpr const char* kHandOver = "GPUEXPECT_HAND_OVER";

ChildPlan PlanOf(const Rerun& rerun, const fs::path& trace) {
  ChildPlan plan{rerun.command, EnvironmentOfChild(trace.parent_path()), rerun.folder};
  std::vector<std::string>& command = plan.command;
  if (command.empty()) (command = FirstArguments()).at(0) = fs::read_symlink("/proc/self/exe");
  command.insert(command.end(), rerun.more_arguments.begin(), rerun.more_arguments.end());
  plan.environment[kHandOver] = trace.string();
  plan.output = plan.errors = ChildStream::kDropped;
  plan.limit = rerun.limit;
  return plan;
}

}  // namespace

std::optional<Trace> RunAgain(const Rerun& rerun) {
  if (RankInJob()) return std::nullopt;  // It cannot run without the others.
  try {
    const ScratchFolder folder;
    const fs::path trace = fs::absolute(folder.path()) / Fingerprint(rerun.recording);
    ChildProcess(PlanOf(rerun, trace)).Wait();
    return LoadTrace(trace);
  } catch (const std::runtime_error&) {
    return std::nullopt;  // The first measurement stands.
  }
}

bool IsRunAgain() { return TextSetting(kHandOver).has_value(); }

void OfferRecording(const std::string& recording, const Trace& trace) {
  const fs::path path = TextSetting(kHandOver).value_or("");
  if (path.filename() == Fingerprint(recording)) SaveTrace(trace, path);
}

}  // namespace gpuexpect::detail
