#include "capture/host/thread_probe.h"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <string>

namespace gpuexpect::detail {

ThreadProbe ProbeOfThisThread() {
  clockid_t clock{};
  pthread_getcpuclockid(pthread_self(), &clock);
  const auto cpu_time = [clock]() -> std::optional<Nanos> {
    timespec used{};
    if (clock_gettime(clock, &used) != 0) return std::nullopt;
    return (used.tv_sec * 1'000'000'000) + used.tv_nsec;
  };
  const auto is_runnable = [thread = gettid()] {
    std::ifstream file(fmt::format("/proc/self/task/{}/stat", thread));
    std::string fields;
    // Not a line, since the thread's name can hold any character. The state follows that name.
    std::getline(file, fields, '\0');
    const std::size_t name_end = fields.rfind(')');
    return name_end != std::string::npos && fields.compare(name_end, 3, ") R") == 0;
  };
  return {cpu_time, is_runnable};
}

}  // namespace gpuexpect::detail
