// Tells the host's own work in a timed pass from its waiting, by what the held pass found.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// From the first operation's start to that of the last one that was waiting for the host.
Nanos PacedTime(const Pass& pass);

class HostPacing {
 public:
  explicit HostPacing(const Trace& trace);

  // Whether the body's time on the host, less the calls that may wait, is all its own work.
  [[nodiscard]] bool gives_host_time() const { return gives_host_time_; }

  // Whether the held pass waited for the GPU in a call of that name, other than for a full queue.
  [[nodiscard]] bool MayWait(const Call& call) const {
    return waiting_calls_.count(call.name.str()) != 0;
  }

  // The time in which the host was certainly doing work of its own: the part of PacedTime in which
  // no thread can have waited for the GPU, or the time in the calls that did not, if that is more.
  // For a whole program it is the time in all calls, and its span has an excuse for the rest.
  [[nodiscard]] Nanos TimeWithoutWaits(const Pass& pass) const;

 private:
  // By call.
  [[nodiscard]] std::vector<bool> MayHaveWaited(const Pass& pass) const;

  std::set<std::string> waiting_calls_;
  bool fills_queue_ = false;
  bool is_whole_program_ = true;
  bool may_wait_elsewhere_ = false;
  bool gives_host_time_ = false;
};

}  // namespace gpuexpect::detail
