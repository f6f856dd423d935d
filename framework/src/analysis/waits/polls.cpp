#include "analysis/waits/polls.h"

#include <algorithm>
#include <map>
#include <string>

#include "analysis/blame.h"
#include "trace/cuda_calls.h"
#include "trace/ranges.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// Without its class, namespaces or packages.
std::string OwnName(const SourceLocation& frame) {
  const std::string name = NameInChain(frame);
  return name.substr(name.find_last_of(":.") + 1);
}

}  // namespace

bool OnlyLooks(const Call& call) {
  const CallFacts& facts = FactsOf(call);
  return Queries(facts.action) || facts.OnlyReadsASetting() || facts.only_sets_own_thread;
}

std::set<std::uint32_t> WorkingThreads(const Pass& pass) {
  std::set<std::uint32_t> threads;
  for (const Call& call : pass.calls) {
    if (threads.count(call.thread) != 0) continue;
    if (RoleOf(pass, call.thread) == ThreadRole::kMain || Enqueues(FactsOf(call).action))
      threads.insert(call.thread);
  }
  return threads;
}

bool OnlyWatches(const Pass& pass, const Stall& stall) {
  if (stall.place != StallPlace::kPolling ||
      RoleOf(pass, pass.calls[stall.call].thread) != ThreadRole::kOther)
    return false;
  const std::set<std::uint32_t> working = WorkingThreads(pass);
  if (working.count(pass.calls[stall.call].thread) != 0) return false;
  // That release made some room, so the queue is found full only at the thread's next stall.
  const auto fills_the_queue = [&](const Call& call) {
    const auto next = std::find_if(pass.stalls.begin(), pass.stalls.end(), [&](const Stall& other) {
      return other.call != kNone && pass.calls[other.call].thread == call.thread &&
             other.released >= stall.released;
    });
    return Enqueues(call.action) && next != pass.stalls.end() && next->queue_full;
  };
  return std::any_of(pass.calls.begin(), pass.calls.end(), [&](const Call& call) {
    return call.start < stall.released && call.end >= stall.released &&
           working.count(call.thread) != 0 && fills_the_queue(call);
  });
}

bool MayBeAnAllocators(const Call& query) {
  if (!query.stack || query.stack->empty()) return true;
  // A stack of Python does not show the allocator below a line, but it does show Event.query.
  if (IsFromPython(query)) return OwnName(query.stack->front()) != "query";
  return std::any_of(query.stack->begin(), query.stack->end(), [](const SourceLocation& frame) {
    return MatchesGlob("*?lloc*", OwnName(frame));
  });
}

bool GaveUp(const Pass& pass, Index query) {
  const Call& asked = pass.calls[query];
  for (Index at = query; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    if (call.thread != asked.thread) continue;
    if (Enqueues(call.action)) break;
    if (call.action == asked.action && call.stream == asked.stream && call.event == asked.event &&
        call.TookEffect())
      return false;
  }
  return true;
}

const Call* FindPollingLoop(const Pass& timed) {
  const std::set<std::uint32_t> working = WorkingThreads(timed);
  std::map<std::uint32_t, std::size_t> refusals;  // In a row, by thread.
  for (const Call& call : timed.calls) {
    std::size_t& row = refusals[call.thread];
    if (row >= kRefusalsOfALoop && call.TookEffect() && !call.out_of_scope &&
        Queries(FactsOf(call).action) && working.count(call.thread) != 0)
      return &call;
    row = call.outcome == Outcome::kNotReady ? row + 1 : 0;
  }
  return nullptr;
}

std::vector<Index> QueriesOfEarlierRuns(const Pass& pass) {
  std::vector<Index> queries;
  std::set<Index> recorded;
  const std::set<std::uint32_t> working = WorkingThreads(pass);
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    if (!call.TookEffect()) continue;
    if (call.action == Action::kRecordEvent) recorded.insert(call.event);
    if (call.action == Action::kGraphLaunch && call.graph != kNone) {
      for (const GraphNode& node : pass.graphs[call.graph].nodes) {
        if (node.action == Action::kRecordEvent) recorded.insert(node.event);
      }
    }
    if (call.action == Action::kQueryEvent && recorded.count(call.event) == 0 &&
        working.count(call.thread) != 0 && !MayBeAnAllocators(call))
      queries.push_back(at);
  }
  // If the body records no event, its next run finds them all ready too.
  return recorded.empty() ? std::vector<Index>() : queries;
}

}  // namespace gpuexpect::detail
