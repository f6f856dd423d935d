#include "analysis/timing/timeline.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "analysis/timing/statistics.h"
#include "analysis/timing/timing.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

// Queries, and calls that touch no stream, may come and go between passes. These may not.
bool IsAnchor(const Call& call) { return Enqueues(call.action) || Synchronizes(call.action); }

// Finds each held call in a timed pass, thread by thread.
class Aligner {
 public:
  Aligner(const Pass& held, const Pass& timed) : timed_(timed) {
    for (const Call& call : held.calls) {
      if (IsAnchor(call)) anchor_names_.insert(call.name.str());
    }
    for (Index at = 0; at < SizeOf(timed.calls); ++at)
      threads_[timed.calls[at].thread].calls.push_back(at);
  }

  // Gives `call` its times, and returns its position in the timed pass. One that is not there
  // takes no time.
  Index Align(Call& call) {
    Thread& thread = threads_[call.thread];
    call.start = call.end = thread.time;
    if (call.outcome == Outcome::kNotReady) return kNone;
    std::optional<Nanos> polling_since;
    for (std::size_t at = thread.next; at < thread.calls.size(); ++at) {
      const Call& other = timed_.calls[thread.calls[at]];
      if (other.name.str() != call.name.str()) {
        if (anchor_names_.count(other.name.str()) != 0) break;
      } else if (other.outcome == Outcome::kNotReady) {
        polling_since = polling_since.value_or(other.start);
      } else {
        call.start = polling_since.value_or(other.start);
        call.end = thread.time = other.end;
        thread.next = at + 1;
        return thread.calls[at];
      }
    }
    return kNone;
  }

 private:
  struct Thread {
    std::vector<Index> calls;
    std::size_t next = 0;
    Nanos time = 0;
  };

  const Pass& timed_;
  std::set<std::string_view> anchor_names_;
  std::map<std::uint32_t, Thread> threads_;
};

std::optional<Pass> WithTimesOf(Pass pass, const Pass& timed) {
  Aligner aligner(pass, timed);
  std::vector<Index> timed_call;
  timed_call.reserve(pass.calls.size());
  for (Call& call : pass.calls) {
    timed_call.push_back(aligner.Align(call));
    if (timed_call.back() == kNone && IsAnchor(call)) return std::nullopt;
  }
  auto other = timed.ops.end();
  Index current = kNone;
  for (Op& op : pass.ops) {
    if (std::exchange(current, op.call) != op.call) {
      other = std::partition_point(timed.ops.begin(), timed.ops.end(),
                                   [&](const Op& one) { return one.call < timed_call[op.call]; });
    }
    if (other == timed.ops.end() || other->call != timed_call[op.call] || other->kind != op.kind ||
        other->name.str() != op.name.str()) {
      return std::nullopt;
    }
    op.start = other->start;
    op.head_start = other->head_start;
    op.end = other++->end;
  }
  pass.stalls.clear();
  pass.ranges = timed.ranges;
  return pass;
}

// The one nearest the median span, of those whose threads made the same calls as in the held pass.
std::unique_ptr<Pass> TypicalPass(const Trace& trace) {
  const Passes passes = PassesWithSameWork(trace);
  if (passes.front()->kind == PassKind::kProgram) return nullptr;
  const Samples spans = SpanSamples(passes, {});
  const double median = Median(spans);
  std::multimap<double, const Pass*> by_distance;
  for (std::size_t at = 0; at < passes.size(); ++at)
    by_distance.emplace(std::abs(spans[at] - median), passes[at]);
  for (const auto& entry : by_distance) {
    if (std::optional<Pass> pass = WithTimesOf(HeldPass(trace), *entry.second))
      return std::make_unique<Pass>(std::move(*pass));
  }
  throw CannotJudge(
      "no timed pass makes the same calls as the held pass, so times cannot be joined to order");
}

}  // namespace

Timeline::Timeline(const Trace& trace)
    : graph(HeldPass(trace)), joined(TypicalPass(trace)), pass(joined ? *joined : graph.pass()) {
  for (const HostWait& wait : FindWaits(graph.pass())) {
    if (wait.confirmed && wait.call != nullptr && wait.kind != WaitKind::kQueueFull)
      waits.push_back(wait);
  }
}

bool Timeline::TakeTimesOf(const Pass& timed) {
  if (!joined) return true;
  std::optional<Pass> other = WithTimesOf(graph.pass(), timed);
  if (other) *joined = std::move(*other);
  return other.has_value();
}

}  // namespace gpuexpect::detail
