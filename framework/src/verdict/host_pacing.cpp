#include "verdict/host_pacing.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "analysis/timing/timing.h"
#include "analysis/waits/waits.h"
#include "trace/evidence.h"
#include "trace/ranges.h"

namespace gpuexpect::detail {
namespace {

// Work that starts this soon after its call was waiting for the host and for nothing else.
constexpr Nanos kPromptStart = 10'000;
// Work that had to wait for room in the launch queue has a thousand launches ahead of it.
constexpr Nanos kShortestFullQueue = 1'000'000;

struct Period {
  Nanos start = 0;
  Nanos end = 0;

  [[nodiscard]] Nanos Length() const { return end - start; }
  [[nodiscard]] Nanos SharedWith(Period other) const {
    return std::max<Nanos>(0, std::min(end, other.end) - std::max(start, other.start));
  }
};

Period PacedPeriod(const Pass& pass) {
  Nanos first = std::numeric_limits<Nanos>::max();
  Nanos last_prompt = 0;
  for (const Op& op : pass.ops) {
    if (!pass.InScope(op)) continue;
    first = std::min(first, op.start);
    if (op.start - pass.calls[op.call].end < kPromptStart)
      last_prompt = std::max(last_prompt, op.start);
  }
  return {first, std::max(first, last_prompt)};
}

bool HasOneThreadAtWork(const Pass& held) {
  // A program's step is blocked while its backward pass runs.
  return std::all_of(held.calls.begin(), held.calls.end(), [&](const Call& call) {
    if (held.kind == PassKind::kHeld) return call.thread == 0;
    return call.thread == held.calls.front().thread ||
           RoleOf(held, call.thread) == ThreadRole::kAutograd;
  });
}

}  // namespace

Nanos PacedTime(const Pass& pass) { return PacedPeriod(pass).Length(); }

HostPacing::HostPacing(const Trace& trace) {
  const Pass* held = FindDetailedPass(trace);
  if (held == nullptr || FindPass(trace, PassKind::kTimed) == nullptr) return;
  is_whole_program_ = false;
  bool waits_between_calls = false;
  for (const HostWait& wait : FindWaits(*held)) {
    const WaitKind kind = wait.kind;
    fills_queue_ |= kind == WaitKind::kQueueFull;
    waits_between_calls |= kind == WaitKind::kHostCode || kind == WaitKind::kPoll;
    const bool once_in_a_process = kind == WaitKind::kModuleLoad || kind == WaitKind::kLocalMemory;
    if (kind != WaitKind::kHostCode && kind != WaitKind::kQueueFull && !once_in_a_process)
      waiting_calls_.insert(wait.call->name.str());
  }
  gives_host_time_ = !waits_between_calls && !fills_queue_ && HasOneThreadAtWork(*held);
  may_wait_elsewhere_ = waits_between_calls || held->kind != PassKind::kHeld ||
                        WhyMissing(*held, Evidence::kWaits).has_value();
}

std::vector<bool> HostPacing::MayHaveWaited(const Pass& pass) const {
  std::vector<bool> waited;
  waited.reserve(pass.calls.size());
  for (const Call& call : pass.calls) waited.push_back(MayWait(call));
  for (const Op& op : pass.ops) {
    if (fills_queue_ && op.start - pass.calls[op.call].end > kShortestFullQueue)
      waited[op.call] = true;
  }
  return waited;
}

Nanos HostPacing::TimeWithoutWaits(const Pass& pass) const {
  const Period paced = PacedPeriod(pass);
  const std::vector<bool> waited = MayHaveWaited(pass);
  Nanos waiting = 0;
  Nanos in_other_calls = 0;
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    if (waited[at]) {
      waiting += paced.SharedWith({call.start, call.end});
    } else if (!call.out_of_scope) {
      in_other_calls += call.end - call.start;
    }
  }
  if (is_whole_program_) return in_other_calls;
  if (may_wait_elsewhere_) {
    // A wait whose times are not known lasts no longer than the GPU is busy.
    std::vector<Index> running;
    for (Index op = 0; op < SizeOf(pass.ops); ++op) {
      if (paced.SharedWith({pass.ops[op].start, pass.ops[op].end}) > 0) running.push_back(op);
    }
    waiting = BusyTime(pass, running);
  }
  return std::max(in_other_calls, paced.Length() - waiting);
}

}  // namespace gpuexpect::detail
