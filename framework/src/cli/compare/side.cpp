#include "cli/compare/side.h"

#include <fcntl.h>
#include <gpuexpect/errors.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "support/child_process.h"
#include "support/prefixes.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

volatile std::sig_atomic_t interrupt = 0;

int Checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

// In a group of its own, which can be killed as a whole, and bound to this process's life.
[[noreturn]] void BecomeProgram(char* const* words, char* const* environment, const char* folder,
                                int output, int socket) {
  constexpr int kCannotRun = 127;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  fcntl(socket, F_SETFD, 0);
  if (chdir(folder) == 0) execvpe(words[0], words, environment);
  std::perror(words[0]);
  _exit(kCannotRun);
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

Side::Side(std::string name, const Command& command, const SideSettings& settings, int core)
    : name_(std::move(name)),
      timeout_(settings.timeout),
      output_file_(settings.scratch / (name_ + ".log")),
      trace_file_(settings.scratch / (name_ + ".json")) {
  std::array<int, 2> ends{};
  Checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  socket_ = ends[0];
  const int output =
      Checked(open(output_file_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600),
              output_file_.c_str());
  std::vector<std::string> words = command.arguments;
  if (command.is_pytest) words.insert(words.begin(), {"-m", "pytest"});
  words.insert(words.begin(), command.program);
  std::vector<std::string> environment = EnvironmentOfChild(settings.scratch);
  environment.push_back(fmt::format("{}={} {} {:d} {}", kTurnsVariable, ends[1], core,
                                    settings.cold_l2, trace_file_.string()));
  const std::vector<char*> argv = Pointers(words);
  const std::vector<char*> envp = Pointers(environment);
  process_ = Checked(fork(), "fork");
  if (process_ == 0)
    BecomeProgram(argv.data(), envp.data(), command.working_folder.c_str(), output, ends[1]);
  setpgid(process_, process_);  // Whichever of the two comes first.
  close(ends[1]);
  close(output);
}

Side::~Side() {
  End();
  close(socket_);
}

void Side::End() {
  if (status_) return;
  kill(-process_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(process_, &status_.emplace(), 0));
}

// It is not reaped, so its number still names its group.
bool Side::HasExited() const {
  siginfo_t exit{};
  return waitid(P_PID, static_cast<id_t>(process_), &exit, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         exit.si_pid != 0;
}

void Side::Release() {
  if (std::exchange(waits_, false)) send(socket_, "\n", 1, MSG_NOSIGNAL);
}

std::optional<std::string> Side::ReadLine() {
  using Clock = std::chrono::steady_clock;
  constexpr int kMillisecondsBetweenLooks = 100;
  const Clock::time_point start = Clock::now();
  std::string line;
  // The socket closes a moment before the exit, or stays open in a child that outlives it.
  for (pollfd watched{socket_, POLLIN, 0}; line.empty() || line.back() != '\n';) {
    if (interrupt != 0) throw Interrupted{interrupt};
    if (poll(&watched, 1, watched.fd < 0 ? 1 : kMillisecondsBetweenLooks) > 0) {
      std::array<char, 4096> bytes{};
      const ssize_t count = read(socket_, bytes.data(), bytes.size());
      if (count > 0) line.append(bytes.data(), static_cast<std::size_t>(count));
      if (count <= 0) watched.fd = -1;
    } else if (HasExited() || Clock::now() - start > timeout_) {
      hung_ = !HasExited();
      return std::nullopt;
    }
  }
  return line;
}

std::optional<Says> Side::Next() {
  if (status_) return std::nullopt;
  Release();
  const std::optional<std::string> line = ReadLine();
  if (!line) {
    End();
    return std::nullopt;
  }
  waits_ = true;
  nlohmann::json parsed = nlohmann::json::parse(*line, nullptr, /*allow_exceptions=*/false);
  message_ = std::make_unique<JsonFile>(std::move(parsed), "a message from " + name_, kTurnsFormat,
                                        kTurnsVersion);
  return MemberIn<Says>(message()["says"]);
}

bool Side::ExitedWithZero() const { return status_ == 0; }

Trouble Side::WhyItEnded() const {
  if (hung_) {
    return {Trouble::Kind::kHung,
            fmt::format("{} hung: one turn took over {:g} s. If it is only slow, raise --timeout",
                        name_, timeout_.count())};
  }
  const int status = status_.value_or(0);
  const std::string how = WIFSIGNALED(status)
                              ? fmt::format("crashed with signal {} ({})", WTERMSIG(status),
                                            strsignal(WTERMSIG(status)))
                              : fmt::format("exited early with status {}", WEXITSTATUS(status));
  const std::string last = LastLineOf(Output());
  return {Trouble::Kind::kGone,
          fmt::format("{} {}{}{}", name_, how, last.empty() ? "" : ". Its last line: ", last)};
}

std::string Side::Output() const {
  std::ostringstream text;
  text << std::ifstream(output_file_).rdbuf();
  return text.str();
}

}  // namespace gpuexpect::detail
