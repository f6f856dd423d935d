// A programmatic dependent launch gets onto the GPU while the kernel before it still runs, and then
// waits for that one in cudaGridDependencySynchronize. CUPTI counts the wait as its time.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Two kernels, by their positions among a pass's operations.
struct DependentLaunch {
  Index primary = kNone;
  Index dependent = kNone;
};

// What a held pass knows of the programmatic edges in its graphs and of its programmatic events,
// for timed passes, which know only each kernel's name and node.
class ProgrammaticEdges {
 public:
  ProgrammaticEdges() = default;
  explicit ProgrammaticEdges(const Pass& held);

  // The nodes that the kernel depends on in that way. Null if the held pass has no such kernel.
  [[nodiscard]] const std::vector<Index>* Into(const Op& kernel) const;
  // The launches of the timed pass that follow another through an event, by their dependents.
  [[nodiscard]] std::multimap<Index, Index> ThroughEventsIn(const Pass& timed) const;

 private:
  // A kernel's name, and how many kernels of that name come before it.
  using Place = std::pair<std::string, std::size_t>;
  static std::vector<Place> PlacesIn(const Pass& pass);

  std::vector<std::pair<Place /*dependent*/, Place /*primary*/>> through_events_;
  std::vector<std::vector<std::pair<Name, std::vector<Index>>>> by_node_;
};

// In the order of the dependents. Where the pass does not say how a kernel was launched, it has
// those that overlap the kernel before them in their stream, which no other launch can do.
std::vector<DependentLaunch> FindDependentLaunches(const Pass& pass,
                                                   const ProgrammaticEdges& held = {});

// Makes each dependent launch start when its primary ends, and keeps the rest as its head start.
// One that ends first has not waited, and keeps all its time. Doing it again changes nothing.
void SetAsideHeadStarts(Pass& pass, const ProgrammaticEdges& held);
// For each pass that has times to judge.
void SetAsideHeadStarts(Trace& trace);

}  // namespace gpuexpect::detail
