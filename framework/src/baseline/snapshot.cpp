#include "baseline/snapshot.h"

#include <fmt/format.h>

#include <optional>

#include "analysis/waits.h"
#include "baseline/op_labels.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

// Nothing for an edge that only follows a stream's own order, or leaves the recording's scope.
std::optional<std::string> EdgeName(const Pass& pass, const DirectEdge& edge, OpLabels& label) {
  // The operations of a graph with unknown nodes come in an order that varies.
  const auto end_label = [&](const Op& op) {
    return pass.calls[op.call].action == Action::kGraphLaunch && op.node == kNone ? "a graph"
                                                                                  : label(op);
  };
  const Op& from = pass.ops[edge.from];
  const Op* to = edge.to != kNone ? &pass.ops[edge.to] : nullptr;
  if (edge.to_stream == kNone || !pass.InScope(from) || (to != nullptr && !pass.InScope(*to)))
    return std::nullopt;
  if (to != nullptr && to->call == from.call)
    return fmt::format("{} -> {} in a graph", label(from), label(*to));
  if (from.stream == edge.to_stream) return std::nullopt;
  return fmt::format("{} on stream {} -> {} stream {}", end_label(from), from.stream,
                     to != nullptr ? end_label(*to) + " on" : "the end of", edge.to_stream);
}

std::string WaitName(const HostWait& wait) {
  if (wait.kind == WaitKind::kHostCode) return std::string(Word(wait.kind));
  return fmt::format("{} in {}", Word(wait.kind), wait.call->name.str());
}

void AddStructure(const Trace& trace, ImpliedEdges implied, Snapshot& snapshot) {
  const Pass& pass = HeldPass(trace, Question::kBaseline);
  const auto add = [&](Section section, std::string name, const Call* origin,
                       std::uint64_t amount = 1) {
    if (amount == 0 || (origin != nullptr && origin->out_of_scope)) return;
    const StructureKey key{section, std::move(name)};
    std::uint64_t& count = snapshot.structure[key];
    count = section == Section::kQueries ? 1 : count + amount;
    if (origin != nullptr) AddOrigin(snapshot.origins[key], *origin);
  };

  OpLabels label;
  for (const Op& op : pass.ops) {
    const bool kernel = op.kind == OperationKind::kKernel;
    add(kernel ? Section::kKernels : Section::kTransfers, label(op), &pass.calls[op.call]);
    add(Section::kBytes, label(op), &pass.calls[op.call], op.bytes);
    if (!pass.InScope(op)) continue;
    AddOrigin(snapshot.edge_ends[fmt::format("{} on stream {}", label(op), op.stream)],
              pass.calls[op.call]);
  }
  for (const Call& call : pass.calls) {
    // Adding an error check is no regression.
    if (FactsOf(call).role == Role::kErrorGetter) continue;
    add(Queries(call.action) ? Section::kQueries : Section::kCalls, call.name.str(), &call);
  }

  // How much fits into a launch queue depends on the GPU and the driver.
  AllowanceSpec full_queue;
  full_queue.kinds = {WaitKind::kQueueFull};
  for (const HostWait& wait : UnallowedWaits(trace, {full_queue}, WaitsOf::kHeldPass)) {
    add(Section::kWaits, WaitName(wait),
        wait.call != nullptr && !wait.call->out_of_scope ? wait.call : nullptr);
  }
  RequireToRuleOut(pass, Question::kBaseline);

  if (WhyMissing(pass, Evidence::kAllOrder))
    add(Section::kEdges, "others that the trace does not show", nullptr);
  for (const DirectEdge& edge : FindDirectEdges(OrderGraph(pass), implied)) {
    if (const std::optional<std::string> name = EdgeName(pass, edge, label)) {
      add(Section::kEdges, *name,
          &pass.calls[pass.ops[edge.to != kNone ? edge.to : edge.from].call]);
    }
  }
}

}  // namespace

Snapshot TakeSnapshot(const Trace& trace, ImpliedEdges implied) {
  Snapshot snapshot;
  snapshot.model = trace.device.model;
  AddStructure(trace, implied, snapshot);
  snapshot.kernels = SnapshotKernels(HeldPass(trace));
  snapshot.is_program = HeldPass(trace).kind == PassKind::kProgram;
  snapshot.timing = MeasureTiming(trace);
  return snapshot;
}

}  // namespace gpuexpect::detail
