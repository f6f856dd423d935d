#include "report/call_text.h"

#include <fmt/format.h>

#include "analysis/blame.h"
#include "report/phrases.h"

namespace gpuexpect::detail {

ApiCall ToApiCall(const Pass& pass, Index index) {
  const Call& call = pass.calls[index];
  const SourceLocation* location = BlameFor(call).site;
  return {call.name.str(), location != nullptr ? *location : SourceLocation{},
          CallOnStreamPhrase(pass, call)};
}

std::string CallLines(const std::vector<ApiCall>& calls) {
  std::vector<std::string> descriptions;
  descriptions.reserve(calls.size());
  for (const ApiCall& call : calls) descriptions.push_back(call.description);
  return GroupedLines(descriptions);
}

std::string RemedyFor(const CallSelectorSpec& selector) {
  using Group = CallSelectorSpec::Group;
  switch (selector.group) {
    case Group::kAllocations:
      return "Allocate once and keep the buffer, or use cudaMallocAsync.";
    case Group::kModuleLoads:
      return "Load modules at start-up, or set CUDA_MODULE_LOADING=EAGER.";
    case Group::kResourceCreations:
      return "Create streams, events, graphs and library handles once, and keep them.";
    case Group::kOnLegacyStream:
      return "Pass the caller's stream.";
    case Group::kPageableCopies:
      return "Allocate the host memory with cudaMallocHost.";
    case Group::kCaptureEscapes:
      return "That work ran once, and is not in the graph. Pass it the capturing stream.";
    default:
      return "";
  }
}

}  // namespace gpuexpect::detail
