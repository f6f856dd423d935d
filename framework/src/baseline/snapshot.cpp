#include "baseline/snapshot.h"

#include <fmt/format.h>

#include <optional>
#include <set>

#include "analysis/direct_edges.h"
#include "analysis/waits.h"
#include "baseline/op_labels.h"
#include "trace/evidence.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

// Adding an error check is no regression.
bool OnlyReadsErrors(const std::string& call) {
  static const std::set<std::string> kCalls{"cudaGetLastError", "cudaPeekAtLastError",
                                            "cudaGetErrorName", "cudaGetErrorString",
                                            "cuGetErrorName",   "cuGetErrorString"};
  return kCalls.count(call) != 0;
}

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

void AddStructure(const Trace& trace, Snapshot& snapshot) {
  const Pass& pass = HeldPass(trace);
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
    if (OnlyReadsErrors(call.name.str())) continue;
    add(Queries(call.action) ? Section::kQueries : Section::kCalls, call.name.str(), &call);
  }

  // How much fits into a launch queue depends on the GPU and the driver.
  AllowanceSpec full_queue;
  full_queue.kinds = {WaitKind::kQueueFull};
  for (const HostWait& wait : UnallowedWaits(trace, {full_queue})) {
    add(Section::kWaits,
        wait.kind == WaitKind::kHostCode
            ? std::string(Word(wait.kind))
            : fmt::format("{} in {}", Word(wait.kind), wait.call->name.str()),
        wait.call);
  }

  if (FindGap(pass, GapKind::kSomeOrder) != nullptr)
    add(Section::kEdges, "others that the trace does not show", nullptr);
  for (const DirectEdge& edge : FindDirectEdges(OrderGraph(pass))) {
    if (const std::optional<std::string> name = EdgeName(pass, edge, label)) {
      add(Section::kEdges, *name,
          &pass.calls[pass.ops[edge.to != kNone ? edge.to : edge.from].call]);
    }
  }
}

}  // namespace

Snapshot TakeSnapshot(const Trace& trace) {
  Snapshot snapshot;
  snapshot.model = trace.device.model;
  AddStructure(trace, snapshot);
  snapshot.kernels = SnapshotKernels(HeldPass(trace));
  snapshot.is_program = HeldPass(trace).kind == PassKind::kProgram;
  snapshot.timing = MeasureTiming(trace);
  return snapshot;
}

}  // namespace gpuexpect::detail
