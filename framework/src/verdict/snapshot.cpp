#include "verdict/snapshot.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <vector>

#include "analysis/blame.h"
#include "analysis/waits/waits.h"
#include "support/prefixes.h"
#include "trace/cuda_calls.h"
#include "trace/dependent_launches.h"
#include "trace/evidence.h"
#include "trace/recurring.h"
#include "trace/select_calls.h"
#include "trace/words.h"
#include "verdict/breakdown.h"
#include "verdict/legacy_stream.h"
#include "verdict/op_labels.h"
#include "verdict/run_counts.h"
#include "verdict/value_or_empty.h"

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

std::string EscapeName(const Escape& escape, OpLabels& label) {
  if (escape.kernel.str().empty()) return fmt::format("a {}", Word(FactsOf(escape.call).action));
  Op kernel;
  kernel.name = escape.kernel;
  return label(kernel);
}

std::string WaitName(const HostWait& wait) {
  if (wait.kind == WaitKind::kHostCode) return std::string(Word(wait.kind));
  return fmt::format("{} in {}", Word(wait.kind), wait.call->name.str());
}

// CUDA gives these the bits 1, 2 and 4.
std::string EventFlagsName(std::uint32_t flags) {
  constexpr std::array kFlags{"cudaEventBlockingSync", "cudaEventDisableTiming",
                              "cudaEventInterprocess"};
  std::vector<const char*> names;
  for (std::size_t bit = 0; bit < kFlags.size(); ++bit) {
    if ((flags >> bit & 1U) != 0) names.push_back(kFlags.at(bit));
  }
  if (names.empty()) names.push_back("cudaEventDefault");
  return fmt::format("records of events with {}", fmt::join(names, " | "));
}

bool KnowsEventFlags(const Pass& pass) {
  return std::none_of(pass.calls.begin(), pass.calls.end(), [](const Call& call) {
    return call.action == Action::kRecordEvent && !call.out_of_scope && !call.foreign_event &&
           call.event_flags == kNone;
  });
}

class StructureBuilder {
 public:
  StructureBuilder(const Trace& trace, Snapshot& snapshot)
      : trace_(trace), pass_(HeldPass(trace, Question::kBaseline)), snapshot_(snapshot) {}

  void BuildWithoutOrder() {
    AddOperations();
    AddCalls();
    AddWaits();
    RequireToRuleOut(pass_, Question::kBaseline);
  }

  void Build(ImpliedEdges implied) {
    BuildWithoutOrder();
    AddPriorities();
    AddEdges(implied);
    // An imported trace also has to guess which launches are programmatic, and shows no captures.
    if (WhyMissing(pass_, Evidence::kStreamKinds)) return;
    AddLegacyWork(trace_, label_, snapshot_);
    AddEscapes();
    AddProgrammaticEdges();
  }

 private:
  void Add(Section section, std::string name, const Call* origin, std::uint64_t amount = 1) {
    if (amount == 0 || (origin != nullptr && origin->out_of_scope)) return;
    const StructureKey key{section, std::move(name)};
    if (IsHarmless(key, snapshot_.waits_are_inferred)) return;
    CountRange& count = snapshot_.structure[key];
    const bool is_only_present = section == Section::kQueries || section == Section::kPriorities ||
                                 section == Section::kEscapes;
    count = is_only_present ? 1 : count.most + amount;
    if (origin == nullptr) return;
    AddOrigin(snapshot_.origins[key], *origin);
    SiteOf(*origin).entries.insert(key);
  }

  CallSiteWork& SiteOf(const Call& call) { return snapshot_.sites[label_.SiteOf(call)]; }

  void AddOperations() {
    for (const Op& op : pass_.ops) {
      if (!pass_.InScope(op)) continue;
      const Call& call = OriginOf(pass_, op);
      const std::string name = label_(op);
      Add(op.kind == OperationKind::kKernel ? Section::kKernels : Section::kTransfers, name, &call);
      Add(Section::kBytes, name, &call, op.bytes);
      if (op.kind == OperationKind::kKernel)
        SiteOf(call).launches.insert(name + ShapeName(op.shape) + op.code.str());
      AddOrigin(snapshot_.edge_ends[name], call);
      AddOrigin(snapshot_.edge_ends[fmt::format("{} on stream {}", name, op.stream)], call);
    }
  }

  void AddPriorities() {
    if (WhyMissing(pass_, Evidence::kPriorities)) return;
    Add(Section::kPriorities, "all other work at priority 0", nullptr);
    for (const Op& op : pass_.ops) {
      if (const int priority = pass_.streams[op.stream].priority; priority != 0)
        Add(Section::kPriorities, fmt::format("{} at priority {}", label_(op), priority),
            &pass_.calls[op.call]);
    }
  }

  void AddCalls() {
    const bool knows_event_flags = KnowsEventFlags(pass_);
    for (const Call& call : pass_.calls) {
      if (knows_event_flags && call.event_flags != kNone)
        Add(Section::kEvents, EventFlagsName(call.event_flags), &call);
      Add(Queries(call.action) ? Section::kQueries : Section::kCalls, call.name.str(), &call);
    }
  }

  void AddWaits() {
    // How much fits into a launch queue depends on the GPU and the driver.
    AllowanceSpec full_queue;
    full_queue.kinds = {WaitKind::kQueueFull};
    for (const HostWait& wait : UnallowedWaits(trace_, {full_queue}, WaitsOf::kHeldPass)) {
      Add(Section::kWaits, WaitName(wait),
          wait.call != nullptr && !wait.call->out_of_scope ? wait.call : nullptr);
    }
  }

  void AddEdges(ImpliedEdges implied) {
    if (WhyMissing(pass_, Evidence::kAllOrder))
      Add(Section::kEdges, "others that the trace does not show", nullptr);
    for (const DirectEdge& edge : FindDirectEdges(OrderGraph(pass_), implied)) {
      if (const std::optional<std::string> name = EdgeName(pass_, edge, label_)) {
        Add(Section::kEdges, *name,
            &OriginOf(pass_, pass_.ops[edge.to != kNone ? edge.to : edge.from]));
        SiteOf(OriginOf(pass_, pass_.ops[edge.from])).entries.emplace(Section::kEdges, *name);
      }
    }
  }

  void AddProgrammaticEdges() {
    Add(Section::kProgrammaticEdges, kNoOtherWork, nullptr);
    for (const DependentLaunch& launch : FindDependentLaunches(pass_)) {
      const Op& from = pass_.ops[launch.primary];
      const Op& to = pass_.ops[launch.dependent];
      if (!pass_.InScope(from) || !pass_.InScope(to)) continue;
      const char* way = from.stream == to.stream ? "in a stream" : "in a second stream";
      if (from.call == to.call) way = "in a graph";
      const std::string name = fmt::format("{} -> {} {}", label_(from), label_(to), way);
      Add(Section::kProgrammaticEdges, name, &OriginOf(pass_, to));
      SiteOf(OriginOf(pass_, from)).entries.emplace(Section::kProgrammaticEdges, name);
    }
  }

  // Those from the captures of the graphs that the body launches, and from its own captures.
  void AddEscapes() {
    std::set<Index> graphs;
    for (const Call& call : pass_.calls) {
      if (call.action != Action::kGraphLaunch || !call.TookEffect() || call.out_of_scope) continue;
      if (call.graph == kNone || !pass_.graphs[call.graph].escapes_known) return;
      graphs.insert(call.graph);
    }
    Add(Section::kEscapes, kNoOtherWork, nullptr);
    for (const Index graph : graphs) {
      for (const Escape& escape : pass_.graphs[graph].escapes)
        Add(Section::kEscapes, EscapeName(escape, label_), &escape.call);
    }
    // Copies and memsets may be a library's set-up, which the calls do not show.
    const std::vector<bool> escapes = CaptureEscapes(pass_);
    for (const Op& op : pass_.ops) {
      const Call& call = pass_.calls[op.call];
      if (escapes[op.call] && call.action == Action::kLaunch)
        Add(Section::kEscapes, label_(op), &call);
    }
  }

  const Trace& trace_;
  const Pass& pass_;
  Snapshot& snapshot_;
  OpLabels label_;
};

// Adds up what the step has more of than the usual one.
void AddOtherStep(const Trace& step, Snapshot& snapshot) {
  Snapshot its;
  its.waits_are_inferred = WaitsAreInferred(step);
  StructureBuilder(step, its).BuildWithoutOrder();
  for (const auto& [key, count] : its.structure) {
    const std::uint64_t usual = ValueOrEmpty(snapshot.structure, key).most;
    if (count.most <= usual || !CountsInOtherSteps(key)) continue;
    const StructureKey extra = InOtherSteps(key);
    snapshot.structure[extra] = snapshot.structure[extra].most + count.most - usual;
    for (const Call* origin : its.origins[key]) AddOrigin(snapshot.origins[extra], *origin);
  }
}

// Of calls in two passes, which do not share their stacks.
bool AreFromOnePlace(const Call& a, const Call& b) {
  const auto same_line = [](const SourceLocation& x, const SourceLocation& y) {
    return x.line == y.line && x.file == y.file;
  };
  return a.stack && b.stack &&
         std::equal(a.stack->begin(), a.stack->end(), b.stack->begin(), b.stack->end(), same_line);
}

// A held pass after the first is kept only if it has a wait that the first lacks.
void AddWaitsOfSomeRuns(const Trace& trace, Snapshot& snapshot) {
  for (const Pass* pass : PassesOfKind(trace, PassKind::kHeld)) {
    if (pass == &HeldPass(trace)) continue;
    std::map<StructureKey, std::vector<const Call*>> waits;
    for (const HostWait& wait : WaitsOfAFurtherPass(*pass))
      waits[{Section::kWaits, WaitName(wait)}].push_back(wait.call);
    for (const auto& [key, calls] : waits) {
      if (calls.size() <= ValueOrEmpty(snapshot.structure, key).most) continue;
      snapshot.structure[InOtherSteps(key)] = 1;
      const Origins usual =
          snapshot.structure.count(key) != 0 ? ValueOrEmpty(snapshot.origins, key) : Origins();
      for (const Call* call : calls) {
        const auto is_there = [&](const Call* other) { return AreFromOnePlace(*call, *other); };
        if (call != nullptr && std::none_of(usual.begin(), usual.end(), is_there))
          AddOrigin(snapshot.origins[InOtherSteps(key)], *call);
      }
    }
  }
}

// So that a kernel of some runs is known by its code and its site too.
void AddKernelsOfSomeRuns(const Trace& trace, Snapshot& snapshot) {
  for (const auto& entry : snapshot.structure) {
    const auto [section, name] = InItsOwnSection(entry.first);
    StoredKernels& known = snapshot.kernels.kernels;
    if (section != Section::kKernels || known.count(name) != 0) continue;
    for (const Pass* pass : FollowedPasses(trace)) {
      StoredKernels its = SnapshotKernels(*pass).kernels;
      if (its.count(name) == 0) continue;
      known.merge(its);
      break;
    }
  }
}

bool HasBlockOfUnknownSize(const Trace& trace) {
  const Pass* free_run = FindPass(trace, PassKind::kMemory);
  const Pass& pass = free_run != nullptr ? *free_run : HeldPass(trace);
  return std::any_of(pass.memory.begin(), pass.memory.end(), [&](const MemoryChange& change) {
    return change.size_unknown && !pass.calls[change.call].out_of_scope;
  });
}

}  // namespace

StoredMemory Snapshot::MemoryTotals() const {
  StoredMemory totals;
  for (const auto& [figure, amount] : memory) totals[figure] = amount.total;
  return totals;
}

bool IsHarmless(const StructureKey& key, bool waits_are_inferred) {
  const auto& [section, name] = key;
  if (section == Section::kCalls) return FactsOf(name).OnlyReadsASetting();
  if (section != Section::kWaits) return false;
  const auto is_of_kind = [&name = name](WaitKind kind) { return StartsWith(name, Word(kind)); };
  // With nothing held, any other call waits only if work happens to be pending.
  if (waits_are_inferred) return !is_of_kind(WaitKind::kSynchronize);
  // About every fortieth new stream of a process waits.
  return is_of_kind(WaitKind::kOther) &&
         FactsOf(name.substr(name.rfind(' ') + 1)).role == Role::kCreate;
}

Snapshot TakeSnapshot(const Trace& trace, ImpliedEdges implied) {
  Snapshot snapshot;
  snapshot.model = trace.device.model;
  snapshot.compute_capability = trace.device.compute_capability;
  snapshot.is_cold = trace.cold;
  snapshot.waits_are_inferred = WaitsAreInferred(trace);
  StructureBuilder(trace, snapshot).Build(implied);
  for (const Trace& step : trace.other_steps) AddOtherStep(step, snapshot);
  for (const MemoryFigure figure : Members<MemoryFigure>()) {
    try {
      if (figure != MemoryFigure::kPeakManaged)
        snapshot.memory.emplace(figure, MeasureMemory(trace, figure));
    } catch (const CannotJudge& error) {
      // For any other cause, the comparison says that it is missing if the baseline has it.
      if (HasBlockOfUnknownSize(trace) && figure < MemoryFigure::kGpuPageFaults)
        snapshot.unknown_memory[figure] = error.what();
    }
  }
  snapshot.kernels = SnapshotKernels(HeldPass(trace));
  snapshot.is_program = HeldPass(trace).kind == PassKind::kProgram;
  snapshot.timing = MeasureTiming(trace);
  CountInTimedPasses(trace, snapshot);
  AddKernelsOfSomeRuns(trace, snapshot);
  if (snapshot.held_structure) AddWaitsOfSomeRuns(trace, snapshot);
  if (!snapshot.timing.measurements.figures.empty())
    AddBreakdown(trace, snapshot.timing.measurements.parts, snapshot.part_origins);
  return snapshot;
}

}  // namespace gpuexpect::detail
