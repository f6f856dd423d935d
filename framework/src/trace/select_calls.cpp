#include "trace/select_calls.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <array>
#include <map>

#include "support/prefixes.h"
#include "support/spelling.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/ranges.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

using Group = CallSelectorSpec::Group;

std::vector<bool> PageableCopies(const Pass& pass) {
  std::vector<bool> pageable(pass.calls.size());
  for (const Op& op : pass.ops) {
    if (op.TouchesPageable()) pageable[op.call] = true;
  }
  return pageable;
}

void RequireACapture(const Pass& pass) {
  const auto begins_one = [](const Call& call) {
    return call.action == Action::kBeginCapture && call.TookEffect();
  };
  if (std::none_of(pass.calls.begin(), pass.calls.end(), begins_one))
    throw CannotJudge("the body captures no graph, so nothing could have escaped one");
}

bool InGroup(const Pass& pass, const Call& call, const CallSelectorSpec& selector) {
  switch (selector.group) {
    case Group::kGraphLaunches:
      return call.action == Action::kGraphLaunch;
    case Group::kAllocations:
      // Stream-ordered allocations have an action, and are the remedy rather than the fault.
      return FactsOf(call).role == Role::kAllocate && FactsOf(call).action == Action::kNone;
    case Group::kModuleLoads:
      return call.loaded_module || FactsOf(call).role == Role::kLoad;
    case Group::kResourceCreations:
      return FactsOf(call).role == Role::kCreate;
    case Group::kOnLegacyStream:
      return call.stream != kNone && pass.streams[call.stream].kind == StreamKind::kLegacy;
    default:
      return MatchesGlob(selector.glob, call.name.str());
  }
}

// A misspelt name would be counted as a call that was never made.
void RequireRealName(const Pass& pass, const std::string& glob) {
  const auto has_it = [&](const Call& call) { return call.name.str() == glob; };
  if (glob.find_first_of("*?") == std::string::npos && !FactsOf(glob).known &&
      std::none_of(pass.calls.begin(), pass.calls.end(), has_it)) {
    throw CannotJudge(fmt::format(
        "gpuexpect knows no CUDA call named {:?}. If that is its name, put a * after it", glob));
  }
}

Question QuestionFor(Group group) {
  switch (group) {
    case Group::kModuleLoads:
      return Question::kModuleLoads;
    case Group::kOnLegacyStream:
      return Question::kLegacyStream;
    case Group::kGraphLaunches:
    case Group::kPageableCopies:
    case Group::kCaptureEscapes:
      return Question::kOperations;
    default:
      return Question::kCalls;
  }
}

// In the order of Group.
constexpr std::array kWords{"calls",           "graph-launches",     "allocations",
                            "module-loads",    "resource-creations", "legacy-stream-calls",
                            "pageable-copies", "capture-escapes"};

}  // namespace

std::vector<bool> CaptureEscapes(const Pass& pass) {
  std::vector<bool> escapes(pass.calls.size());
  std::map<Index, std::uint32_t> capturing;  // The thread that began each open capture, by stream.
  for (std::size_t at = 0; at < pass.calls.size(); ++at) {
    const Call& call = pass.calls[at];
    if (call.action == Action::kBeginCapture && call.TookEffect())
      capturing[call.stream] = call.thread;
    if (call.action == Action::kEndCapture) capturing.erase(call.stream);
    escapes[at] = MakesWork(call.action) && !call.captured &&
                  std::any_of(capturing.begin(), capturing.end(),
                              [&](const auto& entry) { return entry.second == call.thread; });
  }
  return escapes;
}

std::vector<Index> SelectCalls(const Pass& pass, const CallSelectorSpec& selector) {
  RequireToAnswer(pass, QuestionFor(selector.group));
  if (selector.group == Group::kOnLegacyStream) RequireToAnswer(pass, Question::kOperations);
  if (selector.group == Group::kNamed && MatchesATrivialCall(selector.glob))
    RequireEvidence(pass, Evidence::kTrivialCalls);
  if (selector.group == Group::kNamed) RequireRealName(pass, selector.glob);
  const RangeFilter ranges(pass, selector.ranges);
  std::vector<bool> marked;
  if (selector.group == Group::kPageableCopies) marked = PageableCopies(pass);
  if (selector.group == Group::kCaptureEscapes) {
    RequireACapture(pass);
    marked = CaptureEscapes(pass);
  }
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
  const auto group = static_cast<std::size_t>(selector.group);
  std::string in_python = kWords.at(group);
  std::replace(in_python.begin(), in_python.end(), '-', '_');
  return fmt::format("{}({}){}", Spelt(kFactories.at(group), in_python.c_str()),
                     selector.group == Group::kNamed ? fmt::format("{:?}", selector.glob) : "",
                     Describe(selector.ranges));
}

std::optional<CallSelectorSpec> ParseCallSelector(std::string_view text) {
  constexpr std::string_view kNamed = "calls:";
  if (StartsWith(text, kNamed) && text.size() > kNamed.size())
    return CallSelectorSpec{Group::kNamed, PlainCallName(text.substr(kNamed.size())), {}};
  const auto* const word = std::find(kWords.begin(), kWords.end(), text);
  if (word == kWords.end()) return std::nullopt;
  return CallSelectorSpec{static_cast<Group>(word - kWords.begin()), "*", {}};
}

bool HasHostFunction(const Pass& pass) {
  const auto is_one = [](const auto& work) { return work.action == Action::kHostFunction; };
  const auto has_one = [&](const Graph& graph) {
    return std::any_of(graph.nodes.begin(), graph.nodes.end(), is_one);
  };
  return std::any_of(pass.calls.begin(), pass.calls.end(), is_one) ||
         std::any_of(pass.graphs.begin(), pass.graphs.end(), has_one);
}

}  // namespace gpuexpect::detail
