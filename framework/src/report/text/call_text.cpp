#include "report/text/call_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/blame.h"
#include "report/text/phrases.h"
#include "support/spelling.h"
#include "trace/cuda_calls.h"

namespace gpuexpect::detail {

ApiCall ToApiCall(const Pass& pass, Index index) {
  const Call& call = pass.calls[index];
  const SourceLocation* location = BlameFor(call).site;
  return {call.name.str(), location != nullptr ? *location : SourceLocation{},
          CallOnStreamPhrase(pass, call) + ChainPhrase(call)};
}

std::string CallLines(const std::vector<ApiCall>& calls) {
  std::vector<std::string> descriptions;
  descriptions.reserve(calls.size());
  for (const ApiCall& call : calls) descriptions.push_back(call.description);
  return GroupedLines(descriptions);
}

std::string RemedyFor(const CallSelectorSpec& selector, const std::vector<ApiCall>& calls) {
  const auto asks_for_load = [](const ApiCall& call) {
    return FactsOf(call.name).role == Role::kLoad;
  };
  using Group = CallSelectorSpec::Group;
  switch (selector.group) {
    case Group::kAllocations:
      return Spelt("Allocate once and keep the buffer, or use cudaMallocAsync.",
                   "The library's pool is still growing, or is emptied. Raise warmup=, and look "
                   "for empty_cache().");
    case Group::kModuleLoads:
      if (std::any_of(calls.begin(), calls.end(), asks_for_load))
        return "Load each module once, and keep it.";
      return "Load modules at start-up, or set CUDA_MODULE_LOADING=EAGER.";
    case Group::kResourceCreations:
      return "Create streams, events, graphs and library handles once, and keep them.";
    case Group::kOnLegacyStream:
      return Spelt("Pass the caller's stream.", "Make a stream of your own the current one.");
    case Group::kPageableCopies:
      return std::string(Spelt("Allocate the host memory with cudaMallocHost.",
                               "Pin the host memory, as with Tensor.pin_memory().")) +
             " It must then outlive the copy, and the host must leave it alone until the copy has "
             "finished.";
    case Group::kCaptureEscapes:
      return "That work ran once, and is not in the graph. Pass it the capturing stream.";
    default:
      return "";
  }
}

}  // namespace gpuexpect::detail
