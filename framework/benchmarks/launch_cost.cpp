// The host's cost of a launch. CUPTI serves one client a process, so each side has its own. They
// take turns on one core, because a host's speed can change by half within a second.
#include "launch_cost.h"

#include <gpuexpect/core.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <optional>

#include "bare_client.h"
#include "launch_loop.h"
#include "measuring.h"

namespace {

namespace ge = gpuexpect;

// pytorch_launch_cost.py has the same.
constexpr int kLaunches = 200;  // Too few to fill the queue.
constexpr int kPasses = 5;

constexpr int kRounds = 150;

// Moves the calling thread there, and leaves the threads that exist already where they are.
class OnOneCore {
 public:
  explicit OnOneCore(int core) {
    sched_getaffinity(0, sizeof(before_), &before_);
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(core), &one);
    sched_setaffinity(0, sizeof(one), &one);
  }
  ~OnOneCore() { sched_setaffinity(0, sizeof(before_), &before_); }
  OnOneCore(const OnOneCore&) = delete;
  OnOneCore& operator=(const OnOneCore&) = delete;

 private:
  cpu_set_t before_{};
};

class OtherSide {
 public:
  explicit OtherSide(std::vector<std::string> command) {
    command.insert(command.begin(), {"env", "-u", "CUDA_INJECTION64_PATH", "-u",
                                     "NVTX_INJECTION64_PATH", "GPUEXPECT_DISABLE=1"});
    std::vector<char*> words(command.size() + 1);
    for (std::size_t at = 0; at < command.size(); ++at) words[at] = command[at].data();
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
      posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
    posix_spawnp(&process_, words[0], &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = ends[0];
  }
  ~OtherSide() {
    close(socket_);
    waitpid(process_, nullptr, 0);
  }
  OtherSide(const OtherSide&) = delete;
  OtherSide& operator=(const OtherSide&) = delete;

  // Nothing if the process has ended, as Python does without PyTorch.
  [[nodiscard]] std::optional<double> Microseconds(int core) const {
    const std::string request = std::to_string(core) + "\n";
    send(socket_, request.data(), request.size(), MSG_NOSIGNAL);
    std::string reply;
    for (char letter = 0; read(socket_, &letter, 1) == 1 && letter != '\n';) reply += letter;
    return reply.empty() ? std::nullopt : std::optional(std::stod(reply));
  }

 private:
  pid_t process_ = 0;
  int socket_ = -1;
};

double InTimedPasses() {
  std::vector<double> costs;
  ge::Record(ge::Options().Passes(kPasses), [&] { costs.push_back(LaunchLoop(kLaunches)); });
  return Median({costs.end() - kPasses, costs.end()});
}

void LaunchCost(benchmark::State& state) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  std::map<std::string, OtherSide> sides;
  for (const char* side : {"untraced", "bare"})
    sides.emplace(side, std::vector<std::string>{self, kServeOption, side});
  sides.emplace("pytorch", std::vector<std::string>{"python3", PYTORCH_SIDE, LAUNCH_LOOP});
  InTimedPasses();
  const int core = sched_getcpu();
  const OnOneCore pinned(core);
  while (state.KeepRunning()) {
    std::vector<double> own;
    std::map<std::string, std::vector<double>> others;
    for (int round = 0; round < kRounds; ++round) {
      for (const auto& [name, side] : sides) {
        if (const std::optional<double> cost = side.Microseconds(core))
          others[name].push_back(*cost);
      }
      own.push_back(InTimedPasses());
    }
    state.counters["us"] = Median(own);
    for (const auto& [name, costs] : others)
      state.counters["over_" + name] = Median(own) / Median(costs);
  }
}
COMPARISON(LaunchCost);

}  // namespace

int ServeLaunchCosts(const std::string& side) {
  LaunchLoop(1);
  std::optional<BareTracing> tracing;
  if (side == "bare") {
    BareTracing::RegisterBuffers();
    tracing.emplace();
  }
  for (int core = 0; std::cin >> core;) {
    const OnOneCore pinned(core);
    std::vector<double> costs;
    for (int pass = -2; pass < kPasses; ++pass) {  // Two warm up, as in Record.
      costs.push_back(LaunchLoop(kLaunches));
      WaitForLaunches();
    }
    std::cout << Median({costs.end() - kPasses, costs.end()}) << '\n' << std::flush;
  }
  return 0;
}
