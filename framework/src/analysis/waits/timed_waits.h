// The waits of timed passes. A body need not do the same in each run, so a wait that it makes only
// now and then can be in a timed pass and not in the held one.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/waits/waits.h"

namespace gpuexpect::detail {

// A wait of the held pass whose call the body soon stops making.
struct EarlyWait {
  std::size_t runs_with = 0;  // After the warm-up.
  std::size_t runs_without = 0;
};

class EarlyWaits {
 public:
  // `trace` must outlive this.
  explicit EarlyWaits(const Trace& trace) : trace_(trace) {}

  // Nothing unless the timed passes without the wait's call are the last ones, and no fewer than
  // the runs with it.
  std::optional<EarlyWait> Of(const HostWait& wait);

 private:
  const Trace& trace_;
  std::map<std::string, std::optional<EarlyWait>> by_call_;  // A loop has many waits in one call.
};

// A timed pass shows only the calls that are known to wait: synchronises, some copies and memsets,
// calls such as cudaFree that wait for the whole device, and the plainest polling loops.
class TimedWaits {
 public:
  // `waits` are those in scope of `held`, which must outlive this.
  TimedWaits(const Pass& held, const std::vector<HostWait>& waits);

  // Nothing unless the pass has more waits of some action than the held pass, which otherwise says
  // more about the same waits. Then first the held pass's waits that a timed pass cannot show,
  // since it is likely to have made them too, and after them its own.
  [[nodiscard]] std::vector<HostWait> IfMoreThanHeld(const Pass& timed) const;

  // A timed pass has no call stacks, so this asks it of the held pass's waits of the same action.
  [[nodiscard]] bool AnyLike(const Call& call, const std::function<bool(const Call&)>& holds) const;

 private:
  struct Tally {
    std::size_t calls = 0;
    std::size_t in_scope = 0;
  };
  struct InHeldPass {
    Tally tally;
    bool folded = false;  // One of the calls counted as part of the wait before it.
    std::map<const Stack*, const Call*> by_stack;
  };

  [[nodiscard]] const InHeldPass& Held(Action action) const;

  std::map<Action, InHeldPass> held_;  // Calls that wait for the whole device have Action::kNone.
  bool held_found_work_pending_ = false;  // In a query, so it says whether that is a loop.
  std::vector<HostWait> held_device_waits_;
  std::vector<HostWait> only_in_held_pass_;
};

}  // namespace gpuexpect::detail
