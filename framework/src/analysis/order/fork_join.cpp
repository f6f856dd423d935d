#include "analysis/order/fork_join.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <vector>

#include "analysis/order/order.h"
#include "trace/select.h"

namespace gpuexpect::detail {
namespace {

// The body need not have used the stream: blocking streams follow the legacy one by themselves.
Index FindOrAddStream(Pass& pass, const SelectorSpec& caller, const Call& first_call) {
  const std::vector<bool> matching = MatchingStreams(pass, caller);
  if (std::count(matching.begin(), matching.end(), true) > 1) {
    throw CannotJudge("several streams match, so the caller's is not known");
  }
  const auto found = std::find(matching.begin(), matching.end(), true);
  if (found != matching.end()) return static_cast<Index>(found - matching.begin());

  Stream stream{StreamKind::kUnknown, first_call.context, caller.stream_handle.value_or(0), ""};
  if (stream.handle == kLegacyStreamHandle) stream.kind = StreamKind::kLegacy;
  if (stream.handle == kPerThreadStreamHandle) stream.kind = StreamKind::kPerThread;
  for (const Stream& unused : pass.unused_streams) {
    if (unused.handle == stream.handle) stream.kind = unused.kind;
  }
  const auto is_legacy = [](const Stream& other) { return other.kind == StreamKind::kLegacy; };
  if (stream.kind == StreamKind::kUnknown &&
      std::any_of(pass.streams.begin(), pass.streams.end(), is_legacy)) {
    throw CannotJudge(
        "the body never uses the caller's stream, so it is not known whether the legacy stream, "
        "which it does use, is ordered with it");
  }
  pass.streams.push_back(stream);
  return SizeOf(pass.streams) - 1;
}

// Puts work of the caller's on its stream, before the call at `position`.
void InsertCallersWork(Pass& pass, Index stream, Index position, const Call& neighbour,
                       Nanos time) {
  Call call;
  call.thread = neighbour.thread;
  call.start = call.end = time;
  call.action = Action::kStreamWork;
  call.stream = stream;
  pass.calls.insert(pass.calls.begin() + position, call);
  for (Op& op : pass.ops) op.call += op.call >= position ? 1 : 0;
}

// Checks the calls from `first` to `last`, between two pieces of the caller's own work.
std::optional<StrayWork> FindEscapeIn(const Pass& original, const SelectorSpec& caller, Index first,
                                      Index last) {
  Pass pass = original;
  const Call& first_call = original.calls[first];
  const Index stream = FindOrAddStream(pass, caller, first_call);
  Nanos end = 0;
  for (Index at = first; at <= last; ++at) end = std::max(end, pass.calls[at].end);
  InsertCallersWork(pass, stream, last + 1, first_call, end);
  InsertCallersWork(pass, stream, first, first_call, first_call.start);

  const OrderGraph graph(pass);
  const Index before = graph.FirstNodeOfCall(first);
  const Index after = graph.FirstNodeOfCall(last + 2);
  const auto find = [&](Certainty certainty) -> std::optional<StrayWork> {
    const std::vector<bool> forked = FromNode(graph, before, certainty);
    const std::vector<bool> joined = UpToNode(graph, after, certainty);
    for (Index at = first + 1; at <= last + 1; ++at) {
      const Call& call = pass.calls[at];
      if (!MakesWork(call.action) || !call.TookEffect() || call.out_of_scope) continue;
      const Index node = graph.FirstNodeOfCall(at);
      // A programmatic launch on the caller's stream has asked to start early.
      const bool is_forked = forked[node] || call.stream == stream;
      if (!is_forked || !joined[graph.LastNodeOfCall(at)])
        return StrayWork{at - 1, graph.OpOf(node), is_forked};
    }
    return std::nullopt;
  };
  if (const std::optional<StrayWork> certain = find(Certainty::kPossible)) return certain;
  if (find(Certainty::kGuaranteed)) throw CannotJudge(WhyOrderIsUnknown(graph));
  return std::nullopt;
}

}  // namespace

std::optional<StrayWork> FindEscape(const Pass& pass, const SelectorSpec& caller) {
  // Each stretch of calls in scope is one call of the library, and must keep the promise by itself.
  bool any_work = false;
  for (Index first = 0; first < SizeOf(pass.calls); ++first) {
    if (pass.calls[first].out_of_scope) continue;
    Index last = first;
    for (Index at = first; at < SizeOf(pass.calls); ++at) {
      const Call& call = pass.calls[at];
      const bool outside = call.out_of_scope || (call.begins_scope && at != first);
      if (outside && call.thread == pass.calls[first].thread) break;
      if (call.out_of_scope) continue;
      last = at;
      any_work = any_work || (MakesWork(call.action) && call.TookEffect());
    }
    if (const std::optional<StrayWork> escape = FindEscapeIn(pass, caller, first, last))
      return escape;
    first = last;
  }
  if (!any_work) throw CannotJudge("the body put no work on any stream");
  return std::nullopt;
}

}  // namespace gpuexpect::detail
