// One process of a test program, which runs only when it is told to.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "processes/turn_messages.h"
#include "support/json_file.h"

namespace gpuexpect::detail {

// Thrown by a Side once SIGINT or SIGTERM has come.
struct Interrupted {
  int signal = 0;
};
void CatchInterrupts();

struct Command {
  std::filesystem::path program;  // Absolute, or to be found on the PATH.
  std::filesystem::path working_folder;
  std::vector<std::string> arguments;
  bool is_pytest = false;  // Then the program is Python, and the arguments are pytest's.
};

struct SideSettings {
  std::filesystem::path scratch;  // A folder for the files of the sides.
  bool cold_l2 = false;
  std::chrono::duration<double> timeout{};  // For one turn.
};

// Why a side did not give what was needed.
struct Trouble {
  enum class Kind : std::uint8_t { kGone, kHung, kOther };

  Kind kind = Kind::kOther;
  std::string cause;  // It starts with the side's name.
};

class Side {
 public:
  // `name` is "OLD" or "NEW". The process starts at once, and runs until its greeting.
  Side(std::string name, const Command& command, const SideSettings& settings, int core);
  // Kills it, and every process that it has started.
  ~Side();
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;

  // Lets it go on without waiting for it.
  void Release();
  // Lets it go on until its next message. Nothing if it ends or hangs first, and from then on.
  // Throws Error if the message cannot be read, and Interrupted.
  std::optional<Says> Next();

  // The last one, once Next has given one.
  [[nodiscard]] Field message() const { return message_->Root(); }
  // Once Next has given nothing.
  [[nodiscard]] Trouble WhyItEnded() const;
  [[nodiscard]] bool ExitedWithZero() const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string Output() const;
  [[nodiscard]] const std::filesystem::path& trace_file() const { return trace_file_; }

 private:
  std::optional<std::string> ReadLine();
  [[nodiscard]] bool HasExited() const;
  void End();

  std::string name_;
  std::chrono::duration<double> timeout_;
  std::filesystem::path output_file_;
  std::filesystem::path trace_file_;
  pid_t process_ = 0;
  int socket_ = -1;
  bool waits_ = false;
  bool hung_ = false;
  std::optional<int> status_;  // As waitpid gives it.
  std::unique_ptr<JsonFile> message_;
};

}  // namespace gpuexpect::detail
