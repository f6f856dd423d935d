#include "analysis/waits/inferred_stalls.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "trace/cuda_calls.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {
namespace {

bool CanWaitForTheDevice(const Call& call) {
  return call.loaded_module || (call.action == Action::kNone && FactsOf(call).drains_device);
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
    const Blocks blocks = has_op ? RuleForReturn(*op, FormOf(call)).blocks : Blocks::kNever;
    const bool copy_waited =
        blocks == Blocks::kAlways ||
        (blocks == Blocks::kSometimes && Outlasts(call, stream_busy_until[op->stream]));
    if (copy_waited || (CanWaitForTheDevice(call) && Outlasts(call, busy_until)))
      add(at, StallPlace::kInCall);

    // A run of not-ready queries is one call.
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
