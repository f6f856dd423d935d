// What gpuexpect adds to the host's time. CUPTI serves one client a process, so each side has its
// own. They take turns on one core, because a host's speed can change by half within a second.
#include "host_cost.h"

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

constexpr int kGraphUpdates = 300;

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
  [[nodiscard]] std::optional<double> Measure(int core) const {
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

double MicrosecondsOfLaunch() {
  std::vector<double> costs;
  for (int pass = -2; pass < kPasses; ++pass) {  // Two warm up, as in Record.
    costs.push_back(LaunchLoop(kLaunches));
    WaitForLaunches();
  }
  return Median({costs.end() - kPasses, costs.end()});
}

double MicrosecondsOfLaunchInRecord() {
  std::vector<double> costs;
  ge::Record(ge::Options().Passes(kPasses), [&] { costs.push_back(LaunchLoop(kLaunches)); });
  return Median({costs.end() - kPasses, costs.end()});
}

void UpdateGraphs() { GraphUpdateLoop(kGraphUpdates); }
double MicrosecondsOfUpdates() { return 1e6 * MedianSeconds(kPasses, &UpdateGraphs); }

double MicrosecondsOfUpdatesInRecord() {
  const ge::Duration span = ge::Record(ge::Options().Passes(kPasses), &UpdateGraphs).Span();
  return std::chrono::duration<double, std::micro>(span).count();
}

using Sides = std::map<std::string, OtherSide>;

Sides StartSides(const std::string& loop, std::initializer_list<const char*> tracers) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  Sides sides;
  for (const char* tracer : tracers)
    sides.emplace(tracer, std::vector<std::string>{self, kServeOption, loop, tracer});
  return sides;
}

void TakeTurns(benchmark::State& state, const Sides& sides, double (*measure_own)(), int rounds) {
  measure_own();
  const int core = sched_getcpu();
  const OnOneCore pinned(core);
  while (state.KeepRunning()) {
    std::vector<double> own;
    std::map<std::string, std::vector<double>> others;
    for (int round = 0; round < rounds; ++round) {
      for (const auto& [name, side] : sides) {
        if (const std::optional<double> cost = side.Measure(core)) others[name].push_back(*cost);
      }
      own.push_back(measure_own());
    }
    state.counters["us"] = Median(own);
    for (const auto& [name, costs] : others)
      state.counters["over_" + name] = Median(own) / Median(costs);
  }
}

void LaunchCost(benchmark::State& state) {
  Sides sides = StartSides("launches", {"untraced", "bare"});
  sides.emplace("pytorch", std::vector<std::string>{"python3", PYTORCH_SIDE, LAUNCH_LOOP});
  TakeTurns(state, sides, &MicrosecondsOfLaunchInRecord, 150);
}
COMPARISON(LaunchCost);

void GraphUpdatesInRecord(benchmark::State& state) {
  TakeTurns(state, StartSides("updates", {"bare"}), &MicrosecondsOfUpdatesInRecord, 9);
}
COMPARISON(GraphUpdatesInRecord);

void GraphUpdatesOutsideRecord(benchmark::State& state) {
  ge::Record(ge::Options().Passes(1), &UpdateGraphs);
  TakeTurns(state, StartSides("updates", {"untraced", "bare_off"}), &MicrosecondsOfUpdates, 31);
}
COMPARISON(GraphUpdatesOutsideRecord);

}  // namespace

int ServeHostCosts(const std::string& loop, const std::string& tracer) {
  const auto measure = loop == "launches" ? &MicrosecondsOfLaunch : &MicrosecondsOfUpdates;
  LaunchLoop(1);
  std::optional<BareTracing> tracing;
  if (tracer != "untraced") {
    BareTracing::RegisterBuffers();
    tracing.emplace();
  }
  measure();
  if (tracer == "bare_off") tracing.reset();
  for (int core = 0; std::cin >> core;) {
    const OnOneCore pinned(core);
    std::cout << measure() << '\n' << std::flush;
  }
  return 0;
}
