// Tells the host's own work in a timed pass from its waiting, by what the held pass found.
#pragma once

#include <set>
#include <string>

#include "trace/trace.h"

namespace gpuexpect::detail {

struct HostWorkTimes {
  Nanos all = 0;
  Nanos in_launches = 0;  // In the calls that launch one kernel.
  Nanos paced = 0;        // The part of the span in which the GPU was keeping up with it.
};

class HostWork {
 public:
  explicit HostWork(const Trace& trace);

  // The body's time on the host, less that in which it only waits for the GPU. Where no call shows
  // when that is, as with a spin or a host function, all time counts but that in which the GPU is
  // busy and no thread is in a call.
  [[nodiscard]] HostWorkTimes TimeIn(const Pass& pass) const;

  // From entering the body until its work has ended.
  [[nodiscard]] Nanos RunTime(const Pass& pass) const;

 private:
  std::set<std::string> waiting_calls_;  // The held pass waited in a call of that name.
  bool polls_ = false;
  bool fills_queue_ = false;
  bool has_host_function_ = false;
  bool calls_show_the_waits_ = false;
};

}  // namespace gpuexpect::detail
