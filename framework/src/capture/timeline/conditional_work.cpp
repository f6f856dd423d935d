#include "capture/timeline/conditional_work.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "trace/cuda_calls.h"

namespace gpuexpect::detail {

void ConditionalWork::NoteWorkOf(Index call, const GpuRecord& record) {
  if (record.graph == 0) return;
  Launch& launch = noted_[record.graph]
                       .try_emplace(call, Launch{call, record.op.start, record.op.end})
                       .first->second;
  launch.first_start = std::min(launch.first_start, record.op.start);
  launch.last_end = std::max(launch.last_end, record.op.end);
}

Index ConditionalWork::LaunchOf(const GpuRecord& record) {
  const Nanos start = record.op.start;
  const auto noted = noted_.find(record.graph);
  if (noted == noted_.end()) return ByTimeOfCall(start);
  const auto [entry, first_of_graph] = launches_.try_emplace(record.graph);
  std::vector<Launch>& launches = entry->second.in_order;
  if (first_of_graph) {
    for (const auto& [call, launch] : noted->second) launches.push_back(launch);
    entry->second.other_nodes_come_last = start < launches.front().first_start;
  }
  if (entry->second.other_nodes_come_last) {
    return std::partition_point(launches.begin(), std::prev(launches.end()),
                                [&](const Launch& launch) { return launch.last_end < start; })
        ->call;
  }
  return std::prev(std::partition_point(
                       std::next(launches.begin()), launches.end(),
                       [&](const Launch& launch) { return launch.first_start <= start; }))
      ->call;
}

Index ConditionalWork::ByTimeOfCall(Nanos start) {
  if (!std::exchange(listed_bare_launches_, true)) {
    for (Index call = 0; call < SizeOf(pass_.calls); ++call) {
      const auto has_call = [&](const auto& graph) { return graph.second.count(call) != 0; };
      if (FactsOf(pass_.calls[call]).action == Action::kGraphLaunch &&
          pass_.calls[call].TookEffect() && std::none_of(noted_.begin(), noted_.end(), has_call))
        bare_launches_.push_back(call);
    }
  }
  if (bare_launches_.empty()) return kNone;
  const auto chosen =
      std::prev(std::partition_point(std::next(bare_launches_.begin()), bare_launches_.end(),
                                     [&](Index call) { return pass_.calls[call].start <= start; }));
  // The launches since the last one that was given work may have made some of it.
  const auto first_without = last_chosen_ == kNone
                                 ? bare_launches_.begin()
                                 : std::upper_bound(bare_launches_.begin(), chosen, last_chosen_);
  for (Index call = *first_without; call < *chosen; ++call) {
    const Call& between = pass_.calls[call];
    guessed_ = guessed_ ||
               (Enqueues(between.action) && (between.stream != pass_.calls[*chosen].stream ||
                                             !std::binary_search(first_without, chosen, call)));
  }
  return last_chosen_ = *chosen;
}

}  // namespace gpuexpect::detail
