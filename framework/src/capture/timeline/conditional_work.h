#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "capture/timeline/activity.h"

namespace gpuexpect::detail {

// CUPTI gives the work in a conditional node's body the id of its graph, but not that of its
// launch.
inline bool IsConditionalWork(const GpuRecord& record) {
  return record.correlation == 0 && record.graph != 0;
}

// Finds the launch that such work belongs to. Launches of one graph run in turn, so the times of
// their other nodes say which was running.
class ConditionalWork {
 public:
  explicit ConditionalWork(const Pass& pass) : pass_(pass) {}

  // First, every other record of the pass.
  void NoteWorkOf(Index call, const GpuRecord& record);
  // Then each conditional record, in order of start. kNone if no launch can have made it.
  Index LaunchOf(const GpuRecord& record);

  // Whether some work may belong to an earlier launch, with other work enqueued between the two.
  [[nodiscard]] bool guessed() const { return guessed_; }

 private:
  struct Launch {
    Index call = kNone;
    Nanos first_start = 0;  // Of its other nodes.
    Nanos last_end = 0;
  };
  struct Launches {
    std::vector<Launch> in_order;
    bool other_nodes_come_last = false;
  };

  Index ByTimeOfCall(Nanos start);

  const Pass& pass_;
  std::map<std::uint32_t, std::map<Index, Launch>> noted_;  // By graph and call.
  std::map<std::uint32_t, Launches> launches_;              // By graph.
  std::vector<Index> bare_launches_;                        // With no other node that has a record.
  bool listed_bare_launches_ = false;
  Index last_chosen_ = kNone;  // Among those.
  bool guessed_ = false;
};

}  // namespace gpuexpect::detail
