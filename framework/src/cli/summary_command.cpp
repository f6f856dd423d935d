#include <iostream>

#include "cli/commands.h"
#include "report/summary.h"
#include "trace/select.h"
#include "trace/trace_file.h"

namespace gpuexpect::detail {

Status RunSummary(const SummaryArguments& arguments) {
  const SelectorSpec a = ParseSelector(arguments.overlap.first);
  const SelectorSpec b = ParseSelector(arguments.overlap.second);
  const Trace trace = LoadTrace(arguments.trace);
  std::cout << (arguments.json ? SummaryJson(trace, a, b) : SummaryText(trace, a, b));
  return Status::kHolds;
}

}  // namespace gpuexpect::detail
