// One process of a test program, which runs only when it is told to.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "processes/turn_messages.h"
#include "support/child_process.h"
#include "support/descriptor.h"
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
  bool is_pytest = false;   // Then the program is Python, and the arguments are pytest's.
  Environment variables{};  // Beside those that every side gets.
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
  // `name` is "OLD" or "NEW". The process starts at once, and runs until its greeting. It is killed
  // when this is destroyed, with every process that it has started. Throws Error.
  Side(std::string name, const Command& command, const SideSettings& settings, int core);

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
  [[nodiscard]] std::string Output() const { return process_.Output(); }
  [[nodiscard]] const std::filesystem::path& trace_file() const { return trace_file_; }

 private:
  struct Sockets;

  Side(std::string name, const Command& command, const SideSettings& settings, int core,
       Sockets sockets);
  std::optional<std::string> ReadLine();

  std::string name_;
  std::chrono::duration<double> timeout_;
  std::filesystem::path trace_file_;
  Descriptor socket_;
  ChildProcess process_;
  bool waits_ = false;
  bool hung_ = false;
  std::optional<ChildEnding> ending_;
  std::unique_ptr<JsonFile> message_;
};

}  // namespace gpuexpect::detail
