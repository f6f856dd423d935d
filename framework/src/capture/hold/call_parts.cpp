#include "capture/hold/call_parts.h"

#include <algorithm>
#include <utility>

namespace gpuexpect::detail {

CallsPart CallParts::Cut(const HeldCalls& whole, CallLog& log,
                         const std::vector<std::uint32_t>& correlations) {
  const Pass& pass = whole.run.pass;
  CallsPart part;
  HeldCalls& held = part.held;
  std::vector<Index>& calls = part.place.calls = log.TakeChangedCalls();
  for (const std::uint32_t correlation : correlations) {
    const auto found = whole.call_by_correlation.find(correlation);
    if (found == whole.call_by_correlation.end() || found->second >= pass.calls.size()) continue;
    held.call_by_correlation.insert(*found);
    calls.push_back(found->second);
  }
  for (; memory_changes_taken_ < pass.memory.size(); ++memory_changes_taken_)
    calls.push_back(held.run.pass.memory.emplace_back(pass.memory[memory_changes_taken_]).call);
  std::sort(calls.begin(), calls.end());
  calls.erase(std::unique(calls.begin(), calls.end()), calls.end());

  CopyCalls(pass, held.run.pass, part.place);
  unread_stacks_.by_graph = log.stacks().OfGraphs(part.place.graphs);
  held.run.pass.gaps = pass.gaps;
  for (Index at = 0; at < SizeOf(calls); ++at) {
    const SiteKey site = held.run.sites.emplace_back(whole.run.sites[calls[at]]);
    if (read_stacks_.count(site) == 0)
      unread_stacks_.by_site.try_emplace(site, log.stacks().by_site.at(site));
    const auto local = whole.local_bytes_by_call.find(calls[at]);
    if (local != whole.local_bytes_by_call.end()) held.local_bytes_by_call[at] = local->second;
  }
  for (auto& [correlation, call] : held.call_by_correlation) call = PositionAmong(calls, call);
  for (MemoryChange& change : held.run.pass.memory) change.call = PositionAmong(calls, change.call);
  return part;
}

void CallParts::AddStacks(CallsPart& part) {
  std::exchange(unread_stacks_, {}).AddTo(part.held.run, read_stacks_);
}

}  // namespace gpuexpect::detail
