#include "processes/run_again.h"

#include <fcntl.h>
#include <gpuexpect/errors.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "formats/import/load_trace.h"
#include "formats/trace_file.h"
#include "processes/program.h"
#include "support/child_process.h"
#include "support/settings.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// The file that the recording is wanted in. Its name says which recording that is.
constexpr const char* kHandOver = "GPUEXPECT_HAND_OVER";

void RunToItsEnd(const Rerun& rerun, const fs::path& trace) {
  std::vector<std::string> command = rerun.command;
  if (command.empty()) (command = FirstArguments()).at(0) = fs::read_symlink("/proc/self/exe");
  command.insert(command.begin(),
                 {"timeout", "--foreground", "--signal=KILL", std::to_string(rerun.limit.count())});
  command.insert(command.end(), rerun.more_arguments.begin(), rerun.more_arguments.end());
  std::vector<std::string> environment = EnvironmentOfChild(trace.parent_path());
  environment.push_back(std::string(kHandOver) + "=" + trace.string());

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, rerun.folder.c_str());
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, "timeout", &actions, nullptr, Pointers(command).data(),
                                   Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  while (failure == 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

std::optional<Trace> RunAgain(const Rerun& rerun) {
  if (RankInJob()) return std::nullopt;  // It cannot run without the others.
  std::error_code no_matter;
  std::string folder = fs::absolute(fs::temp_directory_path(no_matter) / "gpuexpect-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) return std::nullopt;
  const fs::path path = fs::path(folder) / Fingerprint(rerun.recording);
  std::optional<Trace> trace;
  try {
    RunToItsEnd(rerun, path);
    trace = LoadTrace(path);
  } catch (const std::runtime_error&) {
    trace.reset();  // The first measurement stands.
  }
  fs::remove_all(folder, no_matter);
  return trace;
}

bool IsRunAgain() { return TextSetting(kHandOver).has_value(); }

void OfferRecording(const std::string& recording, const Trace& trace) {
  const fs::path path = TextSetting(kHandOver).value_or("");
  if (path.filename() == Fingerprint(recording)) SaveTrace(trace, path);
}

}  // namespace gpuexpect::detail
