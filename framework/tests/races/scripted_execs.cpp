// Stands in for a CUDA program under `gpuexpect races`, and for the capture of its accesses.
// Usage: scripted_execs STEP...
// A form of exec runs the rest of the steps in a new image. A trace has a stream for each "work".
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>

#include "capture/access_capture.h"
#include "processes/program.h"

namespace {

std::atomic<std::size_t> streams = 0;

// The list forms pass on only one step.
void Exec(const std::string& form, const char* self, char** words) {
  if (form == "execv") execv(self, words);
  if (form == "execve") execve(self, words, environ);
  if (form == "execvp") execvp(self, words);
  if (form == "execvpe") execvpe(self, words, environ);
  if (form == "fexecve") fexecve(open(self, O_RDONLY | O_CLOEXEC), words, environ);
  if (form == "execl") execl(self, self, words[1], nullptr);
  if (form == "execlp") execlp(self, self, words[1], nullptr);
  if (form == "execle") execle(self, self, words[1], nullptr, environ);
#if __GLIBC_PREREQ(2, 34)
  if (form == "execveat") execveat(AT_FDCWD, self, words, environ, 0);
#else
  if (form == "execveat") execv(self, words);
#endif
}

}  // namespace

// These take the place of the library's own, which need a GPU.
namespace gpuexpect::detail {

void StartAccessCapture() {}

ProgramRun FinishAccessCapture(const std::optional<std::string>& /*why_dying*/) {
  ProgramRun program;
  program.run.pass.kind = PassKind::kRaces;
  program.run.pass.collected = {Evidence::kRecords, Evidence::kEnd};
  program.run.pass.streams.resize(streams);
  return program;
}

}  // namespace gpuexpect::detail

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  setenv(gpuexpect::detail::kRacesVariable, "1", /*overwrite=*/1);
  gpuexpect::detail::StartProgramRecording();
  for (int at = 1; at < count; ++at) {
    const std::string step = words[at];
    if (step == "work") ++streams;
    if (step == "kill") std::raise(SIGKILL);
    if (step == "fail") execlp("no such program", "it", nullptr);
    Exec(step, "/proc/self/exe", words + at);
  }
}
