// Call selectors pick API calls out of a recording, including those that libraries make.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>

namespace gpuexpect {

class CallSelector {
 public:
  explicit CallSelector(detail::CallSelectorSpec spec) : spec_(std::move(spec)) {}

  // As Selector::In.
  [[nodiscard]] CallSelector In(std::string range,
                                std::optional<std::size_t> occurrence = std::nullopt) const;

 private:
  friend const detail::CallSelectorSpec& SpecOf(const CallSelector& selector) {
    return selector.spec_;
  }

  detail::CallSelectorSpec spec_;
};

std::ostream& operator<<(std::ostream& out, const CallSelector& selector);

// By name, without `_v2` or `_ptsz`. A <<<>>> launch is "cudaLaunchKernel".
CallSelector Calls(const std::string& glob = "*");
CallSelector GraphLaunches();
// Of device, pinned, managed or array memory. Stream-ordered allocation does not count.
CallSelector Allocations();
CallSelector ModuleLoads();
// Of streams, events, graphs, textures and the like.
CallSelector ResourceCreations();
CallSelector LegacyStreamCalls();
CallSelector PageableCopies();
// Work that a thread enqueues on a stream outside the graph that it is capturing.
CallSelector CaptureEscapes();

}  // namespace gpuexpect
