#include "capture/calls/call_log.h"

#include <algorithm>
#include <utility>

#include "capture/state/handles.h"

namespace gpuexpect::detail {

Index CallLog::Add(Call call, const RawStack& stack) {
  const SiteKey site = stack.Hash();
  stacks_.by_site.try_emplace(site, stack);
  run_.sites.push_back(site);
  run_.pass.calls.push_back(std::move(call));
  return SizeOf(run_.pass.calls) - 1;
}

void CallLog::Describe(Index call, const DriverCall& driver_call, Index stream) {
  NoteChange(call);
  Call& described = run_.pass.calls[call];
  described.action = driver_call.facts.action;
  described.stream = stream;
  described.blocking_form = driver_call.facts.blocking_form;
  described.programmatic = driver_call.programmatic;
  described.programmatic_event = driver_call.programmatic_event;
  if (driver_call.event != nullptr || NamesEvent(described.action)) {
    described.event = EventNumber(driver_call.event);
    const EventFacts event = FactsOfEvent(driver_call.event);
    described.foreign_event = event.is_shared;
    if (described.action == Action::kRecordEvent) described.event_flags = event.flags;
  }
  if (driver_call.graph != nullptr) described.graph = GraphNumber(driver_call.graph);
}

void CallLog::AddMemoryChange(Index call, const BlockChange& change, std::uint64_t pool_growth) {
  const Index block = blocks_.try_emplace(change.block, SizeOf(blocks_)).first->second;
  // A pool's block counts with the kind of memory that the pool has.
  run_.pass.memory.push_back({call, block, change.pool_allocator.value_or(change.allocator),
                              change.frees, !change.bytes, change.bytes.value_or(0), pool_growth});
}

Index CallLog::EventNumber(CUevent event) {
  const auto [entry, added] = live_events_.try_emplace(event, event_count_);
  if (added) ++event_count_;
  return entry->second;
}

Index CallLog::GraphNumber(CUgraphExec executable) {
  const std::shared_ptr<const GraphTopology> topology = FindGraph(executable);
  if (!topology) return kNone;
  const auto [entry, added] = graphs_.try_emplace(topology, SizeOf(run_.pass.graphs));
  if (added) {
    Graph& graph = run_.pass.graphs.emplace_back(topology->graph);
    if (topology->origins) stacks_.by_graph[entry->second] = topology->origins;
    for (const auto& [node, event] : topology->events) {
      graph.nodes[node].event = EventNumber(event);
      // Another process may record it, which the calls do not show.
      if (graph.nodes[node].action == Action::kWaitEvent && FactsOfEvent(event).is_shared)
        graph.nodes[node] = {Action::kWaitValue, kNone, graph.nodes[node].after_end,
                             graph.nodes[node].after_start};
    }
  }
  return entry->second;
}

Index CallLog::FoldRepeatedQuery(Index call, Index previous_query) {
  std::vector<Call>& calls = run_.pass.calls;
  const std::vector<Stall>& stalls = run_.pass.stalls;
  if (previous_query == kNone || call + 1 != calls.size() ||
      run_.sites[previous_query] != run_.sites[call] ||
      calls[previous_query].stream != calls[call].stream ||
      calls[previous_query].event != calls[call].event ||
      (!stalls.empty() && stalls.back().call == call)) {
    return call;
  }
  calls[previous_query].end = calls[call].end;
  calls.pop_back();
  run_.sites.pop_back();
  NoteChange(previous_query);
  changed_calls_.erase(call);
  calls_taken_ = std::min(calls_taken_, call);
  return previous_query;
}

std::vector<Index> CallLog::TakeChangedCalls() {
  std::vector<Index> calls(changed_calls_.begin(), changed_calls_.end());
  changed_calls_.clear();
  while (calls_taken_ < SizeOf(run_.pass.calls)) calls.push_back(calls_taken_++);
  return calls;
}

void CallLog::KeepOnlyStacksOf(const std::set<SiteKey>& sites) {
  Stacks kept;
  kept.by_graph = std::move(stacks_.by_graph);
  for (const SiteKey site : sites) kept.by_site.insert(stacks_.by_site.extract(site));
  stacks_ = std::move(kept);
}

std::map<Index, std::shared_ptr<const GraphOrigins>> CallLog::Stacks::OfGraphs(
    const std::vector<Index>& graphs) const {
  std::map<Index, std::shared_ptr<const GraphOrigins>> some;
  for (Index at = 0; at < SizeOf(graphs); ++at) {
    if (const auto found = by_graph.find(graphs[at]); found != by_graph.end())
      some[at] = found->second;
  }
  return some;
}

void CallLog::Stacks::AddTo(HeldRun& run) const {
  ReadStacks read;
  AddTo(run, read);
}

void CallLog::Stacks::AddTo(HeldRun& run, ReadStacks& read) const {
  for (const auto& [site, raw] : by_site) read[site] = Symbolize(raw);
  for (std::size_t at = 0; at < run.sites.size(); ++at)
    run.pass.calls[at].stack = read[run.sites[at]];
  for (const auto& [graph, origins] : by_graph) origins->AddTo(run.pass.graphs[graph]);
}

}  // namespace gpuexpect::detail
