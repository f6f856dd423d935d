// Programs that start others, or become another.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "races/racer.h"

namespace racer {

RACER_CASE(StartsChildren) {
  Check(cudaMemcpyAsync(s.pinned.data(), s.data.data(), sizeof(int), cudaMemcpyDefault, s.a));
  const pid_t child = fork();
  if (child == 0) {
    std::thread([] {}).join();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (status != 0 || std::system("true") != 0) throw std::runtime_error("a child has failed");
  s.SynchronizeIfFixed(s.a);
  *static_cast<volatile int*>(s.pinned.data()) = 1;
}

RACER_CASE(LaunchesAfterChildren) {
  for (int round = 0; round < 20; ++round) {
    Produce(s);
    const pid_t child = fork();
    if (child == 0) _exit(pause());
    Produce(s);
    Check(cudaStreamSynchronize(s.a));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
}

RACER_CASE(ExecFails) {
  Check(cudaMemsetAsync(s.data.data(), 0, s.data.bytes(), s.a));
  execlp("no such program", "it", nullptr);
}

RACER_CASE(ExecsItself) {
  Check(cudaMemsetAsync(s.data.data(), 0, s.data.bytes(), s.a));
  execl("/proc/self/exe", "racer", "fixed", "NeverJoined", nullptr);
  throw std::runtime_error("exec has failed");
}

}  // namespace racer
