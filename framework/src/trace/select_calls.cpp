#include "trace/select_calls.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <map>

#include "trace/ranges.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

using Group = CallSelectorSpec::Group;

bool NameIs(const Call& call, std::initializer_list<const char*> globs) {
  return std::any_of(globs.begin(), globs.end(),
                     [&](const char* glob) { return MatchesGlob(glob, call.name.str()); });
}

// Stream-ordered allocations have an action, and are the remedy rather than the fault.
bool Allocates(const Call& call) {
  return call.action == Action::kNone &&
         NameIs(call, {"cudaMalloc*", "cudaHostAlloc", "cudaHostRegister", "cuMemAlloc*",
                       "cuMemHostAlloc", "cuMemHostRegister", "cuMemCreate", "cu*ArrayCreate",
                       "cuArray3DCreate"});
}

bool CreatesResource(const Call& call) {
  return NameIs(call, {"*Create*", "*GraphInstantiate*"}) && !Allocates(call) &&
         !NameIs(call, {"cudaCreateChannelDesc"});
}

std::vector<bool> PageableCopies(const Pass& pass) {
  std::vector<bool> pageable(pass.calls.size());
  for (const Op& op : pass.ops) {
    if (op.TouchesPageable()) pageable[op.call] = true;
  }
  return pageable;
}

// Work that a thread enqueues for real while it is capturing. Other threads have their own reasons.
std::vector<bool> CaptureEscapes(const Pass& pass) {
  std::vector<bool> escapes(pass.calls.size());
  std::map<Index, std::uint32_t> capturing;  // The thread that began each open capture, by stream.
  bool any_capture = false;
  for (std::size_t at = 0; at < pass.calls.size(); ++at) {
    const Call& call = pass.calls[at];
    if (call.action == Action::kBeginCapture && call.TookEffect())
      capturing[call.stream] = call.thread;
    if (call.action == Action::kEndCapture) capturing.erase(call.stream);
    any_capture = any_capture || !capturing.empty();
    escapes[at] = MakesWork(call.action) && !call.captured &&
                  std::any_of(capturing.begin(), capturing.end(),
                              [&](const auto& entry) { return entry.second == call.thread; });
  }
  if (!any_capture)
    throw CannotJudge("the body captures no graph, so nothing could have escaped one");
  return escapes;
}

bool InGroup(const Pass& pass, const Call& call, const CallSelectorSpec& selector) {
  switch (selector.group) {
    case Group::kGraphLaunches:
      return call.action == Action::kGraphLaunch;
    case Group::kAllocations:
      return Allocates(call);
    case Group::kModuleLoads:
      return call.loaded_module || NameIs(call, {"cuModuleLoad*", "cu*LibraryLoad*"});
    case Group::kResourceCreations:
      return CreatesResource(call);
    case Group::kOnLegacyStream:
      return call.stream != kNone && pass.streams[call.stream].kind == StreamKind::kLegacy;
    default:
      return MatchesGlob(selector.glob, call.name.str());
  }
}

}  // namespace

std::vector<Index> SelectCalls(const Pass& pass, const CallSelectorSpec& selector) {
  const RangeFilter ranges(pass, selector.ranges);
  std::vector<bool> marked;
  if (selector.group == Group::kPageableCopies) marked = PageableCopies(pass);
  if (selector.group == Group::kCaptureEscapes) marked = CaptureEscapes(pass);
  std::vector<Index> selected;
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    if ((marked.empty() ? InGroup(pass, call, selector) : marked[at]) && ranges.Admits(call))
      selected.push_back(at);
  }
  return selected;
}

std::string Describe(const CallSelectorSpec& selector) {
  constexpr std::array kFactories{"Calls",          "GraphLaunches",     "Allocations",
                                  "ModuleLoads",    "ResourceCreations", "LegacyStreamCalls",
                                  "PageableCopies", "CaptureEscapes"};
  return fmt::format("{}({}){}", kFactories.at(static_cast<std::size_t>(selector.group)),
                     selector.group == Group::kNamed ? fmt::format("{:?}", selector.glob) : "",
                     Describe(selector.ranges));
}

}  // namespace gpuexpect::detail
