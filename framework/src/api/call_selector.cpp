#include <gpuexpect/call_selector.h>

#include <ostream>

#include "trace/select_calls.h"
#include "trace/symbols.h"

namespace gpuexpect {
namespace {

using Group = detail::CallSelectorSpec::Group;

CallSelector Of(Group group) { return CallSelector({group, "", {}}); }

}  // namespace

CallSelector CallSelector::In(std::string range, std::optional<std::size_t> occurrence) const {
  CallSelector narrowed = *this;
  narrowed.spec_.ranges.push_back({std::move(range), occurrence});
  return narrowed;
}

std::ostream& operator<<(std::ostream& out, const CallSelector& selector) {
  return out << Describe(SpecOf(selector));
}

CallSelector Calls(const std::string& glob) {
  return CallSelector({Group::kNamed, detail::PlainCallName(glob), {}});
}
CallSelector GraphLaunches() { return Of(Group::kGraphLaunches); }
CallSelector Allocations() { return Of(Group::kAllocations); }
CallSelector ModuleLoads() { return Of(Group::kModuleLoads); }
CallSelector ResourceCreations() { return Of(Group::kResourceCreations); }
CallSelector LegacyStreamCalls() { return Of(Group::kOnLegacyStream); }
CallSelector PageableCopies() { return Of(Group::kPageableCopies); }
CallSelector CaptureEscapes() { return Of(Group::kCaptureEscapes); }

}  // namespace gpuexpect
