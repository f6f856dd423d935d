#pragma once

#include <functional>
#include <optional>

#include "trace/trace.h"

namespace gpuexpect::detail {

// What the operating system says about one thread. Any thread may ask.
struct ThreadProbe {
  // The CPU time that it has used, or nothing once it has ended.
  std::function<std::optional<Nanos>()> cpu_time;
  // Whether it has a CPU core or is waiting for one. This reads a file, so it is the slower of the
  // two.
  std::function<bool()> is_runnable;
};

ThreadProbe ProbeOfThisThread();

}  // namespace gpuexpect::detail
