#include "verdict/host_work.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/timing/timing.h"
#include "analysis/waits/waits.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/select_calls.h"

namespace gpuexpect::detail {
namespace {

// Work that starts this soon after its call was waiting for the host and for nothing else.
constexpr Nanos kPromptStart = 10'000;
// Work that had to wait for room in the launch queue has a thousand launches ahead of it.
constexpr Nanos kShortestFullQueue = 1'000'000;

// From each query that says "not ready" to the next query of its thread, unless the thread enqueues
// work in between.
void AddPollingLoops(const Pass& pass, Periods& waits) {
  std::map<std::uint32_t, Nanos> not_ready_since;
  for (const Call& call : pass.calls) {
    const Action action = FactsOf(call).action;
    if (action == Action::kNone || call.out_of_scope) continue;
    const auto earlier = not_ready_since.extract(call.thread);
    if (!Queries(action)) continue;
    if (earlier) waits.emplace_back(earlier.mapped(), call.start);
    if (call.outcome == Outcome::kNotReady) not_ready_since[call.thread] = call.end;
  }
}

// A thread can work while another waits. So each call that enqueues work gets the time since its
// thread's previous call. It gets none from before a wait ended, which may have held it up too.
void AddLeadUps(const Pass& pass, const std::vector<bool>& waited, Periods& working) {
  std::vector<Nanos> ends;
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    if (waited[at] && pass.calls[at].outcome != Outcome::kNotReady)
      ends.push_back(pass.calls[at].end);
  }
  std::sort(ends.begin(), ends.end());
  std::map<std::uint32_t, Nanos> last_call;
  std::optional<Nanos> first_call;
  for (const Call& call : pass.calls) {
    if (call.out_of_scope) continue;
    first_call = first_call.value_or(call.start);
    Nanos since =
        std::exchange(last_call.try_emplace(call.thread, *first_call).first->second, call.end);
    const auto later = std::upper_bound(ends.begin(), ends.end(), call.start);
    if (later != ends.begin()) since = std::max(since, *std::prev(later));
    if (since < call.start && MakesOperations(FactsOf(call).action))
      working.emplace_back(since, call.start);
  }
}

// From the first operation's start to that of the last one that started promptly.
Nanos PromptPeriod(const Pass& pass) {
  Nanos first = std::numeric_limits<Nanos>::max();
  Nanos last_prompt = 0;
  for (const Op& op : pass.ops) {
    if (!pass.InScope(op)) continue;
    first = std::min(first, op.start);
    if (op.start - pass.calls[op.call].end < kPromptStart)
      last_prompt = std::max(last_prompt, op.start);
  }
  return std::max<Nanos>(0, last_prompt - first);
}

}  // namespace

// On a busy CPU, the host can learn milliseconds late that the device is idle. So that counts only
// where no record shows when the work ended.
Nanos HostWork::RunTime(const Pass& pass) const {
  Nanos first = std::numeric_limits<Nanos>::max();
  Nanos last = 0;
  for (const Op& op : pass.ops) {
    if (!pass.InScope(op)) continue;
    first = std::min({first, op.start, pass.calls[op.call].start});
    last = std::max(last, op.end);
  }
  return std::max(
      {has_host_function_ ? pass.conditions.run_time : 0, pass.conditions.host_time, last - first});
}

HostWork::HostWork(const Trace& trace) {
  const Pass* held = FindDetailedPass(trace);
  if (held == nullptr) return;
  has_host_function_ = HasHostFunction(*held);
  calls_show_the_waits_ = (held->kind != PassKind::kHeld || !WhyMissing(*held, Evidence::kWaits)) &&
                          !has_host_function_;
  for (const HostWait& wait : FindWaits(*held)) {
    const WaitKind kind = wait.kind;
    polls_ |= kind == WaitKind::kPoll;
    fills_queue_ |= kind == WaitKind::kQueueFull;
    calls_show_the_waits_ &= kind != WaitKind::kHostCode;
    const bool once_in_a_process = kind == WaitKind::kModuleLoad || kind == WaitKind::kLocalMemory;
    if (kind != WaitKind::kHostCode && kind != WaitKind::kQueueFull && !once_in_a_process)
      waiting_calls_.insert(wait.call->name.str());
  }
}

HostWorkTimes HostWork::TimeIn(const Pass& pass) const {
  std::vector<bool> waited;
  waited.reserve(pass.calls.size());
  for (const Call& call : pass.calls) waited.push_back(waiting_calls_.count(call.name.str()) != 0);
  for (const Op& op : pass.ops) {
    if (fills_queue_ && op.start - pass.calls[op.call].end > kShortestFullQueue)
      waited[op.call] = true;
  }
  const bool by_calls = calls_show_the_waits_ && pass.conditions.host_time > 0;
  Periods working;
  Periods waiting;
  Periods launching;
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    if (call.out_of_scope || (waited[at] && !by_calls)) continue;
    (waited[at] ? waiting : working).emplace_back(call.start, call.end);
    if (!waited[at] && FactsOf(call).action == Action::kLaunch)
      launching.emplace_back(call.start, call.end);
  }
  if (by_calls && polls_) AddPollingLoops(pass, waiting);
  if (by_calls && !waiting.empty()) AddLeadUps(pass, waited, working);
  for (const Op& op : pass.ops) {
    if (!by_calls && pass.InScope(op)) waiting.emplace_back(op.start, op.end);
  }
  // While one thread waits, another's work counts all the same.
  waiting.insert(waiting.end(), working.begin(), working.end());
  const Nanos in_neither =
      (by_calls ? pass.conditions.host_time : RunTime(pass)) - LengthOfUnion(std::move(waiting));
  const Nanos all = LengthOfUnion(std::move(working)) + std::max<Nanos>(0, in_neither);
  // Work also starts promptly after the host has waited, and that time is the GPU's.
  return {all, LengthOfUnion(std::move(launching)), std::min(all, PromptPeriod(pass))};
}

}  // namespace gpuexpect::detail
