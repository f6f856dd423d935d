#include "record/run_again.h"

#include <fcntl.h>
#include <gpuexpect/errors.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "import/load_trace.h"
#include "io/trace_file.h"
#include "record/program.h"
#include "record/settings.h"
#include "trace/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// The file that the recording is wanted in. Its name says which recording that is.
constexpr const char* kHandOver = "GPUEXPECT_HAND_OVER";

std::vector<std::string> WordsIn(const char* file) {
  std::ifstream input(file);
  std::vector<std::string> words;
  for (std::string word; std::getline(input, word, '\0');) words.push_back(word);
  return words;
}

// Without the settings that choose tests, or that name where this process reports.
std::vector<std::string> EnvironmentFor(const fs::path& trace) {
  std::vector<std::string> variables{std::string(kHandOver) + "=" + trace.string(),
                                     "GPUEXPECT_REPORTS=" + trace.parent_path().string()};
  for (const std::string& variable : WordsIn("/proc/self/environ")) {
    if (!StartsWithAny(variable, {"GTEST_", "TEST_PREMATURE_EXIT_FILE=", "XML_OUTPUT_FILE=",
                                  "GITHUB_ACTIONS=", "GITHUB_STEP_SUMMARY=", "GPUEXPECT_REPORTS="}))
      variables.push_back(variable);
  }
  return variables;
}

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(),
                 [](auto& word) { return word.data(); });
  return pointers;
}

void RunToItsEnd(const Rerun& rerun, const fs::path& trace) {
  std::vector<std::string> command = WordsIn("/proc/self/cmdline");
  command.at(0) = fs::read_symlink("/proc/self/exe");
  command.insert(command.begin(),
                 {"timeout", "--foreground", "--signal=KILL", std::to_string(rerun.limit.count())});
  command.insert(command.end(), rerun.more_arguments.begin(), rerun.more_arguments.end());
  std::vector<std::string> environment = EnvironmentFor(trace);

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
