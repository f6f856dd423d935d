// Programs that start others, or become another.
#include <sys/wait.h>
#include <unistd.h>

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

// The child runs its exit handlers while the parent's work is pending.
RACER_CASE(LaunchesAfterAChildExits) {
  const workloads::DeviceArray<char> large(std::size_t{1} << 30U);
  Produce(s);
  for (int round = 0; round < 3; ++round) {
    for (int fill = 0; fill < 500; ++fill)
      Check(cudaMemsetAsync(large.data(), 0, large.bytes(), s.a));
    const pid_t child = fork();
    if (child == 0) std::exit(0);
    waitpid(child, nullptr, 0);
    Produce(s);
    Check(cudaStreamSynchronize(s.a));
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
