#include "verdict/onlookers.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/waits/polls.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/ranges.h"
#include "trace/renumbering.h"

namespace gpuexpect::detail {
namespace {

using Threads = std::set<std::uint32_t>;

// A thread that just reads settings is not among them, since no baseline counts its calls.
Threads OnlookersOf(const Pass& pass) {
  Threads looking;
  Threads working;
  for (const Call& call : pass.calls) {
    if (RoleOf(pass, call.thread) != ThreadRole::kOther) continue;
    const CallFacts& facts = FactsOf(call);
    if (facts.OnlyReadsASetting()) continue;
    const bool looks = Queries(call.action) || facts.only_sets_own_thread;
    (looks ? looking : working).insert(call.thread);
  }
  if (looking.empty()) return looking;
  for (const Op& op : pass.ops) working.insert(pass.calls[op.call].thread);
  for (const MemoryChange& change : pass.memory) working.insert(pass.calls[change.call].thread);
  for (const Stall& stall : pass.stalls) {
    if (stall.place == StallPlace::kInCall ||
        (stall.place == StallPlace::kPolling && !OnlyWatches(pass, stall)))
      working.insert(pass.calls[stall.call].thread);
  }
  for (const std::uint32_t thread : working) looking.erase(thread);
  return looking;
}

void KeepStallsOf(const std::vector<Index>& kept_calls, Pass& pass) {
  for (Stall stall : std::exchange(pass.stalls, {})) {
    if (stall.place == StallPlace::kAfterCall && stall.call != kNone) {
      // It names the last call of any thread.
      const auto after = std::upper_bound(kept_calls.begin(), kept_calls.end(), stall.call);
      stall.call = after == kept_calls.begin() ? kNone : *std::prev(after);
    }
    stall.call = PositionAmong(kept_calls, stall.call);
    stall.behind = PositionAmong(kept_calls, stall.behind);
    if (stall.call != kNone || stall.place == StallPlace::kAfterCall) pass.stalls.push_back(stall);
  }
}

// A held pass numbers its threads by first use, and a program's steps share the program's numbers.
void RenumberThreads(Pass& pass) {
  if (pass.kind != PassKind::kHeld || pass.threads.empty()) return;
  Renumbering threads;
  for (Call& call : pass.calls) call.thread = threads(call.thread);
  for (Range& range : pass.ranges) range.thread = threads(range.thread);
  std::vector<Thread> roles;
  for (const Index original : threads.originals()) roles.push_back({RoleOf(pass, original)});
  pass.threads = std::move(roles);
}

void LeaveOutOnlookers(Trace& trace) {
  const Pass* detailed = FindDetailedPass(trace);
  const Threads onlookers = detailed != nullptr ? OnlookersOf(*detailed) : Threads();
  if (onlookers.empty()) return;
  Pass& pass = trace.passes[static_cast<std::size_t>(detailed - trace.passes.data())];
  std::vector<Call> calls = std::exchange(pass.calls, {});
  std::vector<Index> kept;
  Renumbering streams;
  for (Index at = 0; at < SizeOf(calls); ++at) {
    if (onlookers.count(calls[at].thread) != 0) continue;
    kept.push_back(at);
    Call& call = pass.calls.emplace_back(std::move(calls[at]));
    call.stream = streams(call.stream);
  }
  for (Op& op : pass.ops) {
    op.call = PositionAmong(kept, op.call);
    op.stream = streams(op.stream);
  }
  pass.streams = streams.UsedOf(pass.streams);
  for (MemoryChange& change : pass.memory) change.call = PositionAmong(kept, change.call);
  KeepStallsOf(kept, pass);
  RenumberThreads(pass);
  pass.blocks.clear();
  pass.accesses.clear();
}

bool HasOnlookers(const Trace& trace) {
  const Pass* detailed = FindDetailedPass(trace);
  return detailed != nullptr && !OnlookersOf(*detailed).empty();
}

}  // namespace

std::shared_ptr<const Trace> WithoutOnlookers(const Trace& trace) {
  if (!HasOnlookers(trace) &&
      std::none_of(trace.other_steps.begin(), trace.other_steps.end(), &HasOnlookers))
    return nullptr;
  auto copy = std::make_shared<Trace>(trace);
  LeaveOutOnlookers(*copy);
  for (Trace& step : copy->other_steps) LeaveOutOnlookers(step);
  return copy;
}

}  // namespace gpuexpect::detail
