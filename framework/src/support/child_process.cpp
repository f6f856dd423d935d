#include "support/child_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <fstream>
#include <string_view>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

std::vector<std::string> WordsIn(const char* file) {
  std::ifstream input(file);
  std::vector<std::string> words;
  for (std::string word; std::getline(input, word, '\0');) words.push_back(word);
  return words;
}

void AddVariable(std::string_view variable, Environment& environment) {
  const std::size_t equals = variable.find('=');
  if (equals != std::string_view::npos)
    environment.emplace(variable.substr(0, equals), variable.substr(equals + 1));
}

// For exec, so it ends in a null. It points into `words`.
std::vector<char*> Pointers(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(),
                 [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

// All that the child needs before exec, since it shares this process's memory until then.
struct ChildStart {
  const ChildPlan& plan;
  std::vector<char*> arguments;
  std::vector<char*> variables;
  std::array<int, 3> streams;  // Negative for one that is shared.
  int failure;                 // A pipe for the child's errno, which exec closes.
  pid_t parent = getpid();
};

// Returns only if it fails.
void BecomeProgram(const ChildStart& start) {
  if (start.plan.has_own_group && setpgid(0, 0) != 0) return;
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != start.parent) return;
  int number = 0;
  for (const int stream : start.streams) {
    if (stream >= 0 && dup2(stream, number) < 0) return;
    ++number;
  }
  for (const int descriptor : start.plan.descriptors) {
    if (fcntl(descriptor, F_SETFD, 0) != 0) return;
  }
  if (!start.plan.folder.empty() && chdir(start.plan.folder.c_str()) != 0) return;
  execvpe(start.arguments.front(), start.arguments.data(), start.variables.data());
}

[[noreturn]] void RunAsChild(const ChildStart& start) {
  BecomeProgram(start);
  const int error = errno;
  _exit(write(start.failure, &error, sizeof error) < 0 ? 126 : 127);
}

// posix_spawn cannot bind a child to its parent's life.
pid_t StartChild(const ChildStart& start) {
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) RunAsChild(start);
  return child;
}

std::chrono::duration<double> CpuTimeOf(pid_t process) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Environment ThisEnvironment() {
  Environment environment;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable)
    AddVariable(*variable, environment);
  return environment;
}

Environment EnvironmentOfChild(const std::filesystem::path& reports) {
  Environment environment{{"GPUEXPECT_REPORTS", reports.string()}};
  for (const std::string& variable : WordsIn("/proc/self/environ")) {
    if (!StartsWithAny(
            variable, {"GTEST_", "TEST_PREMATURE_EXIT_FILE=", "XML_OUTPUT_FILE=", "GITHUB_ACTIONS=",
                       "GITHUB_STEP_SUMMARY=", "GPUEXPECT_TURNS=", "GPUEXPECT_UPDATE="}))
      AddVariable(variable, environment);
  }
  return environment;
}

std::vector<std::string> FirstArguments() { return WordsIn("/proc/self/cmdline"); }

ChildProcess::ChildProcess(const ChildPlan& plan)
    : kept_(memfd_create("output", MFD_CLOEXEC), "a file for a program's output"),
      limit_(plan.limit),
      idle_limit_(plan.idle_limit),
      has_own_group_(plan.has_own_group) {
  if (plan.command.empty()) throw Error("there is no program to run");
  fcntl(kept_.get(), F_SETFL, O_APPEND);
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null");
  std::array ends{-1, -1};  // Descriptor reports a failure.
  std::ignore = pipe2(ends.data(), O_CLOEXEC);
  const Descriptor failure(ends[0], "a pipe");
  const auto descriptor_of = [&](ChildStream stream) {
    if (stream == ChildStream::kShared) return -1;
    return stream == ChildStream::kKept ? kept_.get() : nothing.get();
  };
  std::vector<std::string> variables;
  variables.reserve(plan.environment.size());
  for (const auto& [name, value] : plan.environment)
    variables.push_back(fmt::format("{}={}", name, value));
  const int input = plan.output == ChildStream::kShared ? -1 : nothing.get();
  id_ = StartChild({plan,
                    Pointers(plan.command),
                    Pointers(variables),
                    {input, descriptor_of(plan.output), descriptor_of(plan.errors)},
                    Descriptor(ends[1], "a pipe").get()});
  int error = errno;
  if (id_ > 0 && TEMP_FAILURE_RETRY(read(failure.get(), &error, sizeof error)) <= 0) return;
  if (id_ > 0) Kill();
  throw Error(fmt::format("cannot run {}{}: {}", plan.command.front(),
                          plan.folder.empty() ? "" : " in " + plan.folder.string(),
                          std::generic_category().message(error)));
}

ChildProcess::ChildProcess(ChildProcess&& other) noexcept
    : kept_(std::move(other.kept_)),
      start_(other.start_),
      limit_(other.limit_),
      idle_limit_(other.idle_limit_),
      has_own_group_(other.has_own_group_),
      id_(other.id_),
      ending_(std::exchange(other.ending_, ChildEnding())) {}

ChildProcess::~ChildProcess() { Kill(); }

// It is not reaped, so its number still names it and its group.
bool ChildProcess::LookForEnd(int options) const {
  siginfo_t end{};
  return ending_ ||
         TEMP_FAILURE_RETRY(
             waitid(P_PID, static_cast<id_t>(id_), &end, WEXITED | WNOWAIT | options)) != 0 ||
         end.si_pid != 0;
}

bool ChildProcess::HasEnded() const { return LookForEnd(WNOHANG); }

ChildEnding ChildProcess::Wait() {
  constexpr std::chrono::milliseconds kBetweenLooks{10};
  constexpr double kBusyShareOfACore = 0.02;  // Polling and CUDA's own threads take less.
  auto busy_at = std::chrono::steady_clock::now();
  std::chrono::duration<double> cpu_time_then{};
  while (!timed_out_ && !LookForEnd(limit_ || idle_limit_ ? WNOHANG : 0)) {
    const auto now = std::chrono::steady_clock::now();
    if (idle_limit_ && CpuTimeOf(id_) - cpu_time_then > kBusyShareOfACore * *idle_limit_) {
      cpu_time_then = CpuTimeOf(id_);
      busy_at = now;
    }
    timed_out_ =
        (limit_ && now - start_ > *limit_) || (idle_limit_ && now - busy_at > *idle_limit_);
    if (!timed_out_) std::this_thread::sleep_for(kBetweenLooks);
  }
  return Kill();
}

ChildEnding ChildProcess::Kill() {
  constexpr int kStatusOfSignal = 128;
  constexpr int kUnknownStatus = 255;
  if (ending_) return *ending_;
  if (has_own_group_) kill(-id_, SIGKILL);
  if (!HasEnded()) kill(id_, SIGKILL);
  ChildEnding ending{kUnknownStatus, 0, timed_out_};
  if (int status = 0; TEMP_FAILURE_RETRY(waitpid(id_, &status, 0)) == id_) {
    ending.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    ending.status = ending.signal != 0 ? kStatusOfSignal + ending.signal : WEXITSTATUS(status);
  }
  return ending_.emplace(ending);
}

std::string ChildProcess::Output() const {
  std::string text;
  std::array<char, 1 << 14> bytes{};
  while (true) {
    const ssize_t count =
        pread(kept_.get(), bytes.data(), bytes.size(), static_cast<off_t>(text.size()));
    if (count <= 0) return text;
    text.append(bytes.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace gpuexpect::detail
