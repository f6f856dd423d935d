#include "analysis/order/missing_link.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <vector>

#include "trace/ops_of_call.h"

namespace gpuexpect::detail {
namespace {

using Kind = MissingLink::Kind;

class LinkFinder {
 public:
  LinkFinder(const Pass& pass, Index a, Index b)
      : pass_(pass), a_{a, pass.calls[a].stream}, b_{b, pass.calls[b].stream} {
    for (Index at = 0; at < SizeOf(pass.calls); ++at) {
      const Call& call = pass.calls[at];
      if (!call.TookEffect()) continue;
      if (call.action == Action::kRecordEvent) records_[call.event].push_back(at);
      if (call.action == Action::kWaitEvent && call.stream == b_.stream) waits_.push_back(at);
      if (call.action == Action::kRecordEvent && call.stream == a_.stream && at > a_.call) {
        first_record_after_a_ = std::min(first_record_after_a_, at);
      }
    }
  }

  // Looks at the waits of b's stream, nearest to b first.
  std::optional<MissingLink> Find() {
    const auto after_b = std::lower_bound(waits_.begin(), waits_.end(), b_.call);
    for (auto wait = std::make_reverse_iterator(after_b); wait != waits_.rend(); ++wait) {
      if (const std::optional<MissingLink> link = Inspect(*wait)) return link;
    }
    for (auto wait = after_b; wait != waits_.end(); ++wait) {
      const Index record = FirstRecordAfterA(*wait);
      if (record < *wait && a_.call < b_.call)
        return MissingLink{Kind::kWaitTooLate, record, *wait};
    }
    if (first_record_after_a_ < b_.call)
      return MissingLink{Kind::kNobodyWaits, first_record_after_a_};
    return std::nullopt;
  }

 private:
  // The record that would have been the link, had `wait` bound to it.
  Index FirstRecordAfterA(Index wait) {
    for (const Index record : records_[pass_.calls[wait].event]) {
      if (record > a_.call && pass_.calls[record].stream == a_.stream) return record;
    }
    return kNone;
  }

  std::optional<MissingLink> Inspect(Index wait) {
    const std::vector<Index>& records = records_[pass_.calls[wait].event];
    const auto after_wait = std::lower_bound(records.begin(), records.end(), wait);
    const Index bound = after_wait == records.begin() ? kNone : *std::prev(after_wait);
    const Index wanted = FirstRecordAfterA(wait);
    if (wanted < wait) return MissingLink{Kind::kRecordReplaced, wanted, wait, bound};
    if (wanted != kNone) return MissingLink{Kind::kWaitBeforeRecord, wanted, wait};
    if (bound != kNone && pass_.calls[bound].stream == a_.stream && a_.call < b_.call) {
      return MissingLink{Kind::kRecordTooEarly, bound, wait};
    }
    return std::nullopt;
  }

  const Pass& pass_;
  struct {
    Index call;
    Index stream;
  } const a_, b_;
  std::map<Index, std::vector<Index>> records_;  // By event.
  std::vector<Index> waits_;
  Index first_record_after_a_ = kNone;
};

}  // namespace

MissingLink FindMissingLink(const Pass& pass, Index a, Index b) {
  if (a == b && pass.calls[a].graph != kNone) return {Kind::kNoGraphEdge};
  if (const std::optional<MissingLink> link = LinkFinder(pass, a, b).Find()) return *link;
  if (a > b) return {Kind::kSubmittedLater};
  const Op* op = OpsOfCall(pass, a).First();
  const bool is_staged = op != nullptr && op->source == MemoryKind::kPageable;
  return {pass.calls[a].blocking_form && is_staged ? Kind::kStagedCopy : Kind::kNoAttempt};
}

MissingLink FindMissingLink(const OrderGraph& graph, OpPair unordered) {
  const Pass& pass = graph.pass();
  if (FindPath(graph, {unordered.b, unordered.a})) return {Kind::kReversed};
  return FindMissingLink(pass, pass.ops[unordered.a].call, pass.ops[unordered.b].call);
}

}  // namespace gpuexpect::detail
