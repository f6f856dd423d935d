#include "processes/turns.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <sstream>

#include "capture/capture.h"
#include "formats/trace_file.h"
#include "processes/build_id.h"
#include "support/json_file.h"
#include "support/settings.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;

// CPU cores differ in speed from one moment to the next, so both sides use the same one. The thread
// is not bound to it, since the threads that a body starts would be bound too.
void MoveToCore(std::size_t core) {
  cpu_set_t allowed;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_ISSET(core, &allowed) == 0) return;
  sched_setaffinity(0, sizeof one, &one);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

class Channel {
 public:
  static Channel& Get() {
    static Channel& channel = *new Channel();
    return channel;
  }

  // Not in a child that this process has forked, as for a death test.
  [[nodiscard]] bool IsOpen() const { return process_ == getpid(); }

  void Say(Says what, Json message = Json::object()) {
    if (!IsOpen()) return;
    const std::scoped_lock lock(mutex_);
    message.update({{"format", kTurnsFormat}, {"version", kTurnsVersion}, {"says", Word(what)}});
    const std::string line = JsonText(message) + "\n";
    for (std::size_t sent = 0; sent < line.size();)
      sent +=
          Moved(TEMP_FAILURE_RETRY(send(socket_, &line[sent], line.size() - sent, MSG_NOSIGNAL)));
    char go = 0;
    Moved(TEMP_FAILURE_RETRY(read(socket_, &go, 1)));
    MoveToCore(core_);
  }

  bool cold_l2 = false;
  std::string trace_file;

 private:
  Channel() {
    std::istringstream settings(TextSetting(kTurnsVariable).value_or(""));
    if (!std::getline(settings >> socket_ >> core_ >> cold_l2 >> std::ws, trace_file, '\0')) return;
    unsetenv(kTurnsVariable);
    fcntl(socket_, F_SETFD, FD_CLOEXEC);
    process_ = getpid();
    Say(Says::kHello, {{"build", BuildIdOfThisProgram()}});
  }

  // With the command gone, nobody wants the rest.
  static std::size_t Moved(ssize_t bytes) {
    if (bytes <= 0) _exit(EXIT_FAILURE);
    return static_cast<std::size_t>(bytes);
  }

  std::mutex mutex_;
  pid_t process_ = 0;
  int socket_ = -1;
  std::size_t core_ = 0;
};

}  // namespace

bool IsBeingCompared() { return Channel::Get().IsOpen(); }

bool ComparisonWantsColdL2() { return Channel::Get().cold_l2; }

void Say(Says what) { Channel::Get().Say(what); }

void SayTest(const std::string& name) { Channel::Get().Say(Says::kTest, {{"name", name}}); }

void SayEnded(TestEnding ending, const std::string& message) {
  Channel::Get().Say(Says::kEnded, {{"ending", Word(ending)}, {"message", message}});
}

void SayRecorded(const Trace& trace, const GpuMemory& memory) {
  if (!IsBeingCompared()) return;
  SaveTrace(trace, Channel::Get().trace_file);
  Json declared = Json::array();
  for (const DeclaredWork& work : trace.declared) {
    declared.push_back(
        {{"kernels", work.kernels}, {"bytes", work.bytes}, {"operations", work.operations}});
  }
  Channel::Get().Say(Says::kRecorded, {{"declared", declared},
                                       {"used_bytes", memory.used_bytes},
                                       {"total_bytes", memory.total_bytes},
                                       {"peak_bytes_per_second", memory.peak_bytes_per_second}});
}

void SayNotRecorded(const std::string& reason) {
  Channel::Get().Say(Says::kRecorded, {{"reason", reason}});
}

}  // namespace gpuexpect::detail
