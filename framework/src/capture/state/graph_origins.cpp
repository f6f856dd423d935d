#include "capture/state/graph_origins.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "trace/cuda_calls.h"
#include "trace/libraries.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {

const CaptureSite& CaptureSite::Of(const Name& driver_call, RawStack stack) {
  // Never destroyed: a recorded program's trace is made at exit.
  static auto& sites = *new std::map<std::pair<std::uint64_t, const std::string*>, CaptureSite>();
  static auto& mutex = *new std::mutex();
  const std::uint64_t hash = stack.Hash();
  const std::scoped_lock lock(mutex);
  const auto [entry, added] = sites.try_emplace({hash, &driver_call.str()});
  if (added) {
    entry->second.raw_ = std::move(stack);
    entry->second.call_.name = driver_call;
  }
  return entry->second;
}

const Call& CaptureSite::call() const {
  std::call_once(read_, [this] {
    call_.stack = Symbolize(raw_);
    // Only the driver's calls are watched, and the program may have made the runtime's.
    const Action action = FactsOf(call_).action;
    for (const SourceLocation& frame : *call_.stack) {
      if (!IsStaticEntryPoint(frame, {"cuda", "__cuda"})) continue;
      const std::string name = PlainCallName(frame.function);
      if (FactsOf(name).action == action) call_.name = Name(name);
    }
  });
  return call_;
}

void GraphOrigins::AddTo(Graph& graph) const {
  for (const auto& [node, site] : sites) graph.nodes[node].captured_by = site->call();
  graph.escapes.clear();
  graph.escapes_known = true;
  for (const SeenEscape& escape : escapes) {
    if (!IsLibrarySetUp(escape.native_site->call()))
      graph.escapes.push_back({escape.site->call(), Name(Demangle(escape.symbol))});
  }
}

// A library's real work always has a kernel, so its copies and memsets need not be told apart.
bool IsLibrarySetUp(const Call& call) {
  const Action action = FactsOf(call).action;
  const auto sets_up = [&](const SourceLocation& frame) {
    const auto is_named = [&](const char* glob) { return MatchesGlob(glob, frame.function); };
    return IsClosedGpuLibrary(frame) &&
           (action == Action::kCopy || action == Action::kMemset || is_named("cu*Create*") ||
            is_named("cufft*Plan*") || is_named("nccl*Init*"));
  };
  return call.stack && std::any_of(call.stack->begin(), call.stack->end(), sets_up);
}

}  // namespace gpuexpect::detail
