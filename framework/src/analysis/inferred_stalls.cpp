#include "analysis/inferred_stalls.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

namespace gpuexpect::detail {
namespace {

// A run of not-ready queries is one call. One that is this long was a loop.
constexpr Nanos kShortestPoll = 50'000;

bool CanWaitForTheDevice(const Call& call) {
  return call.loaded_module ||
         (!Enqueues(call.action) && !call.name.Has("Async") &&
          (call.name.Has("Free") || call.name.Has("Unregister") || call.name.Has("SetLimit")));
}

// These return only when their own stream has got to them.
bool AlwaysWaits(const Call& call, const Op& op) {
  if (op.kind != OperationKind::kCopy || op.direction == Direction::kDeviceToDevice) return false;
  return call.blocking_form || op.direction == Direction::kHostToHost ||
         (op.direction == Direction::kDeviceToHost && op.destination == MemoryKind::kPageable);
}

// Whether work that was pending when the call began had ended when it returned.
bool Outlasts(const Call& call, Nanos pending_until) {
  return pending_until > call.start + kClockTolerance &&
         pending_until <= call.end + kClockTolerance;
}

}  // namespace

std::vector<Stall> InferStalls(const Pass& pass) {
  std::vector<Stall> stalls;
  if (pass.kind != PassKind::kProgram) return stalls;
  std::vector<Nanos> stream_busy_until(pass.streams.size());
  Nanos busy_until = 0;
  std::map<std::uint32_t, Index> last_call;  // By thread.
  std::set<Index> stalled;
  for (const Stall& stall : pass.stalls) stalled.insert(stall.call);
  auto op = pass.ops.begin();
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    const auto add = [&](Index which, StallPlace place) {
      // A held call can poll for work from before its range, which no gate holds.
      const bool gates_tell = call.holding == Holding::kHeld &&
                              (place != StallPlace::kPolling || stalled.count(which) != 0);
      if (gates_tell || !call.TookEffect() || call.name.str().empty()) return;
      stalls.push_back(
          {which, place, pass.calls[which].start, call.end, call.end, call.loaded_module});
    };
    const bool has_op = op != pass.ops.end() && op->call == at;
    const bool copy_waited =
        has_op && (AlwaysWaits(call, *op) ||
                   (op->TouchesPageable() && Outlasts(call, stream_busy_until[op->stream])));
    if (copy_waited || (CanWaitForTheDevice(call) && Outlasts(call, busy_until)))
      add(at, StallPlace::kInCall);

    Index& previous = last_call.try_emplace(call.thread, at).first->second;
    const Call& before = pass.calls[previous];
    if (Queries(call.action) && before.outcome == Outcome::kNotReady &&
        before.end - before.start >= kShortestPoll && before.stream == call.stream &&
        before.event == call.event) {
      add(previous, StallPlace::kPolling);
    }
    previous = at;

    for (; op != pass.ops.end() && op->call == at; ++op) {
      stream_busy_until[op->stream] = std::max(stream_busy_until[op->stream], op->end);
      busy_until = std::max(busy_until, op->end);
    }
  }
  return stalls;
}

}  // namespace gpuexpect::detail
