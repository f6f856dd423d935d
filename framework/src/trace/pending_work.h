#pragma once

#include <unordered_map>
#include <vector>

#include "trace/stream_rules.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// The enqueued calls of a pass that no wait has covered yet. Calls are positions in pass.calls. All
// its methods together take time in proportion to the calls.
class PendingWork {
 public:
  // `pass` may grow, and must outlive this.
  explicit PendingWork(const Pass& pass) : pass_(pass), links_(pass.streams) {}

  // The call has enqueued something. Returns the streams that it follows by the legacy rule.
  std::vector<Index> Add(Index call);

  // Each returns the calls that it finishes. `wait` is a synchronise, a query, or a call that
  // waits for its own turn on its stream.
  std::vector<Index> FinishFor(const Call& wait);
  std::vector<Index> FinishContext(std::uint32_t context);
  std::vector<Index> FinishThrough(Index call) { return Finish({call}); }

  // Does whichever of those the call needs, by CUDA's rules. `op` is its first, or null.
  std::vector<Index> Follow(Index at, const Op* op);

  [[nodiscard]] bool IsPending(Index call) const {
    return call < nodes_.size() && nodes_[call].pending;
  }

 private:
  struct Node {
    Index first_earlier = 0;  // Into earlier_.
    Index earlier_count = 0;
    bool pending = false;
  };

  [[nodiscard]] Index Tail(Index stream) const {
    return stream < tails_.size() ? tails_[stream] : kNone;
  }
  std::vector<Index> Finish(std::vector<Index> calls);

  const Pass& pass_;
  StreamLinks links_;
  std::vector<Node> nodes_;                               // By call.
  std::vector<Index> earlier_;                            // What each node directly follows.
  std::vector<Index> tails_;                              // By stream.
  std::unordered_map<Index, std::vector<Index>> events_;  // The calls that each stands for.
  std::unordered_map<Index, Index> last_launches_;        // By executable graph.
};

}  // namespace gpuexpect::detail
