// Tells the host's own work in a timed pass from its waiting, by what the held pass found.
#pragma once

#include <set>
#include <string>

#include "trace/trace.h"

namespace gpuexpect::detail {

// From the first operation's start to that of the last one that was waiting for the host.
Nanos PacedTime(const Pass& pass);

class HostPacing {
 public:
  explicit HostPacing(const Trace& trace);

  // Whether the body's time on the host, less the calls that may wait, is all its own work.
  [[nodiscard]] bool gives_host_time() const { return gives_host_time_; }

  // Whether the held pass waited for the GPU in a call of that name.
  [[nodiscard]] bool MayWait(const Call& call) const {
    return waiting_calls_.count(call.name.str()) != 0;
  }

  // The part of PacedTime in which no thread can have been waiting for the GPU. It is 0 for a whole
  // program, whose span has an excuse of its own for the host's time.
  [[nodiscard]] Nanos PacedTimeWithoutWaits(const Pass& pass) const;

 private:
  std::set<std::string> waiting_calls_;
  bool is_whole_program_ = true;
  bool may_wait_elsewhere_ = false;
  bool gives_host_time_ = false;
};

}  // namespace gpuexpect::detail
