#include "baseline/snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <unordered_map>

#include "analysis/direct_edges.h"
#include "analysis/statistics.h"
#include "analysis/timing.h"
#include "analysis/waits.h"
#include "trace/evidence.h"
#include "trace/select.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

// With less work than this on either side, overlap mostly measures how fast the host launches.
constexpr Nanos kLeastBusyTimeForOverlap = 200'000;

class OpLabels {
 public:
  std::string operator()(const Op& op) {
    if (op.kind == OperationKind::kMemset) return "memset";
    if (op.kind == OperationKind::kCopy) {
      return fmt::format("copy {} to {}", Word(op.source), Word(op.destination));
    }
    const auto [entry, added] = kernels_.try_emplace(&op.name.str());
    if (added) entry->second = StableName(op.name.str());
    return entry->second;
  }

 private:
  std::unordered_map<const std::string*, std::string> kernels_;
};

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
    std::vector<const Call*>& origins = snapshot.origins[key];
    const auto same_stack = [&](const Call* other) { return other->stack == origin->stack; };
    if (origin != nullptr && std::none_of(origins.begin(), origins.end(), same_stack)) {
      origins.push_back(origin);
    }
  };

  OpLabels label;
  for (const Op& op : pass.ops) {
    const bool kernel = op.kind == OperationKind::kKernel;
    add(kernel ? Section::kKernels : Section::kTransfers, label(op), &pass.calls[op.call]);
    add(Section::kBytes, label(op), &pass.calls[op.call], op.bytes);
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

  for (const DirectEdge& edge : FindDirectEdges(OrderGraph(pass))) {
    if (const std::optional<std::string> name = EdgeName(pass, edge, label)) {
      add(Section::kEdges, *name,
          &pass.calls[pass.ops[edge.to != kNone ? edge.to : edge.from].call]);
    }
  }
}

Figure Summarize(Samples samples, double unit) {
  for (double& sample : samples) sample /= unit;
  const auto rounded = [](double value) { return std::round(value * 1000) / 1000; };
  return {rounded(Median(samples)), rounded(Spread(samples)), samples.size()};
}

std::map<std::string, Figure> MeasureFigures(const Passes& passes) {
  constexpr double kMicrosecond = 1000;
  std::map<std::string, Figure> figures;
  const Pass& first = *passes.front();
  if (Select(first, {}).empty()) return figures;
  figures[std::string(kSpanFigure)] = Summarize(SpanSamples(passes, {}), kMicrosecond);

  const SelectorSpec kernels = ParseSelector("kernels");
  const SelectorSpec copies = ParseSelector("copies");
  if (Select(first, kernels).empty()) return figures;
  figures[std::string(kLaunchLatencyFigure)] =
      Summarize(LaunchLatencySamples(passes, kernels), kMicrosecond);
  const BusyTimes busy = MeasureOverlap(first, Select(first, copies), Select(first, kernels));
  if (std::min(busy.a, busy.b) >= kLeastBusyTimeForOverlap) {
    figures[std::string(kOverlapFigure)] = Summarize(OverlapSamples(passes, copies, kernels), 1);
  }

  OpLabels label;
  std::map<std::string, Samples> kernel_times;
  for (std::size_t at = 0; at < passes.size(); ++at) {
    for (const Op& op : passes[at]->ops) {
      if (op.kind != OperationKind::kKernel || !passes[at]->InScope(op)) continue;
      Samples& totals = kernel_times.try_emplace(label(op), passes.size()).first->second;
      totals[at] += static_cast<double>(op.end - op.start);
    }
  }
  for (const auto& [name, totals] : kernel_times) {
    figures[std::string(kKernelTimeFigure) + name] = Summarize(totals, kMicrosecond);
  }
  return figures;
}

}  // namespace

Snapshot TakeSnapshot(const Trace& trace) {
  Snapshot snapshot;
  snapshot.model = trace.device.model;
  AddStructure(trace, snapshot);
  snapshot.measurements = {trace.device.driver_version, trace.device.cupti_version, {}};
  if (FindPass(trace, PassKind::kTimed) != nullptr) {
    snapshot.measurements.figures = MeasureFigures(TimedPasses(trace));
  }
  return snapshot;
}

}  // namespace gpuexpect::detail
