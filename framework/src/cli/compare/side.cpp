#include "cli/compare/side.h"

#include <gpuexpect/errors.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <sstream>
#include <utility>

#include "code/loaded_code.h"
#include "support/prefixes.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

volatile std::sig_atomic_t interrupt = 0;

ChildPlan PlanOfSide(const Command& command, const SideSettings& settings, int core, int socket,
                     const std::filesystem::path& trace) {
  ChildPlan plan{{command.program}, command.variables, command.working_folder};
  if (command.is_pytest) plan.command.insert(plan.command.end(), {"-m", "pytest"});
  plan.command.insert(plan.command.end(), command.arguments.begin(), command.arguments.end());
  plan.environment.merge(EnvironmentOfChild(settings.scratch));
  plan.environment[kCubinsVariable] = settings.scratch;
  plan.environment[kTurnsVariable] =
      fmt::format("{} {} {:d} {}", socket, core, settings.cold_l2, trace.string());
  plan.output = plan.errors = ChildStream::kKept;
  plan.descriptors = {socket};
  plan.has_own_group = true;
  return plan;
}

// Unless it is GoogleTest's own.
std::string LastLineOf(const std::string& output) {
  constexpr std::size_t kLongest = 300;
  std::istringstream lines(output);
  std::string last;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t start = line.find_first_not_of(" \t\r");
    if (start != std::string::npos) last = line.substr(start, kLongest);
  }
  return StartsWithAny(last, {"[ ", "[=", "[-"}) ? "" : last;
}

}  // namespace

void CatchInterrupts() {
  for (const int number : {SIGINT, SIGTERM})
    std::signal(number, [](int signal) { interrupt = signal; });
}

struct Side::Sockets {
  static Sockets Open() {
    std::array ends{-1, -1};  // Descriptor reports a failure.
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    return {{ends[0], "a socket"}, {ends[1], "a socket"}};
  }

  Descriptor ours;
  Descriptor theirs;
};

Side::Side(std::string name, const Command& command, const SideSettings& settings, int core)
    : Side(std::move(name), command, settings, core, Sockets::Open()) {}

Side::Side(std::string name, const Command& command, const SideSettings& settings, int core,
           Sockets sockets)
    : name_(std::move(name)),
      timeout_(settings.timeout),
      trace_file_(settings.scratch / (name_ + ".json")),
      socket_(std::move(sockets.ours)),
      process_(PlanOfSide(command, settings, core, sockets.theirs.get(), trace_file_)) {}

void Side::Release() {
  if (std::exchange(waits_, false)) send(socket_.get(), "\n", 1, MSG_NOSIGNAL);
}

std::optional<std::string> Side::ReadLine() {
  using Clock = std::chrono::steady_clock;
  constexpr int kMillisecondsBetweenLooks = 100;
  const Clock::time_point start = Clock::now();
  std::string line;
  // The socket closes a moment before the exit, or stays open in a child that outlives it.
  for (pollfd watched{socket_.get(), POLLIN, 0}; line.empty() || line.back() != '\n';) {
    if (interrupt != 0) throw Interrupted{interrupt};
    if (poll(&watched, 1, watched.fd < 0 ? 1 : kMillisecondsBetweenLooks) > 0) {
      std::array<char, 4096> bytes{};
      const ssize_t count = read(socket_.get(), bytes.data(), bytes.size());
      if (count > 0) line.append(bytes.data(), static_cast<std::size_t>(count));
      if (count <= 0) watched.fd = -1;
    } else if (process_.HasEnded() || Clock::now() - start > timeout_) {
      hung_ = !process_.HasEnded();
      return std::nullopt;
    }
  }
  return line;
}

std::optional<Says> Side::Next() {
  if (ending_) return std::nullopt;
  Release();
  const std::optional<std::string> line = ReadLine();
  if (!line) {
    ending_ = process_.Kill();
    return std::nullopt;
  }
  waits_ = true;
  nlohmann::json parsed = nlohmann::json::parse(*line, nullptr, /*allow_exceptions=*/false);
  message_ = std::make_unique<JsonFile>(std::move(parsed), "a message from " + name_, kTurnsFormat,
                                        kTurnsVersion);
  return MemberIn<Says>(message()["says"]);
}

bool Side::ExitedWithZero() const { return ending_ && ending_->status == 0; }

Trouble Side::WhyItEnded() const {
  if (hung_) {
    return {Trouble::Kind::kHung,
            fmt::format("{} hung: one turn took over {:g} s. If it is only slow, raise --timeout",
                        name_, timeout_.count())};
  }
  const ChildEnding ending = ending_.value_or(ChildEnding());
  const std::string how =
      ending.signal != 0
          ? fmt::format("crashed with signal {} ({})", ending.signal, strsignal(ending.signal))
          : fmt::format("exited early with status {}", ending.status);
  const std::string last = LastLineOf(Output());
  return {Trouble::Kind::kGone,
          fmt::format("{} {}{}{}", name_, how, last.empty() ? "" : ". Its last line: ", last)};
}

}  // namespace gpuexpect::detail
