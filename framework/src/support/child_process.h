// The one way to start another process.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/descriptor.h"

namespace gpuexpect::detail {

using Environment = std::map<std::string, std::string>;

// As it is now.
Environment ThisEnvironment();

// For a test program whose results are for this process alone: the environment that this process
// began with, less the settings that choose tests, store results or name where it reports. The
// child reports into that folder.
Environment EnvironmentOfChild(const std::filesystem::path& reports);

// The arguments that this process began with.
std::vector<std::string> FirstArguments();

enum class ChildStream : std::uint8_t {
  kShared,  // With this process.
  kDropped,
  kKept,  // For ChildProcess::Output.
};

struct ChildPlan {
  std::vector<std::string> command;  // A program with no folder is looked for on the PATH.
  Environment environment = ThisEnvironment();
  std::filesystem::path folder{};  // That it starts in. Empty for this process's.
  // It shares the standard input only if it shares the standard output.
  ChildStream output = ChildStream::kShared;
  ChildStream errors = ChildStream::kShared;
  std::vector<int> descriptors{};  // It gets these too, with the same numbers.
  std::optional<std::chrono::duration<double>> limit{};  // From its start.
  // It also times out once it has used next to no CPU time for this long.
  std::optional<std::chrono::duration<double>> idle_limit{};
  // Then the processes that it starts end with it, and the terminal's Ctrl-C reaches none of them.
  bool has_own_group = false;
};

struct ChildEnding {
  // As a shell gives it, so 128 plus the number of a signal. 255 if this process ignores SIGCHLD,
  // since the system then keeps no status.
  int status = 0;
  int signal = 0;  // That ended it, if one did.
  bool timed_out = false;
};

// The process is killed when this is destroyed, and when the thread that started it ends. To run
// several at once, start them all and then wait for each.
class ChildProcess {
 public:
  // It runs no handler of pthread_atfork and copies no memory. Throws Error if it cannot start.
  explicit ChildProcess(const ChildPlan& plan);
  ChildProcess(ChildProcess&& other) noexcept;
  ChildProcess& operator=(ChildProcess&&) = delete;
  ~ChildProcess();

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] bool HasEnded() const;
  // Kills it once its limit has passed. Both may be called again, and then give the same.
  ChildEnding Wait();
  // A process that has ended by itself keeps its own ending.
  ChildEnding Kill();

  // What it has written so far to the streams that are kept.
  [[nodiscard]] std::string Output() const;

 private:
  [[nodiscard]] bool LookForEnd(int options) const;

  Descriptor kept_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::optional<std::chrono::duration<double>> limit_;
  std::optional<std::chrono::duration<double>> idle_limit_;
  bool has_own_group_;
  pid_t id_ = 0;
  bool timed_out_ = false;
  std::optional<ChildEnding> ending_;
};

}  // namespace gpuexpect::detail
