#include <iostream>
#include <utility>

#include "cli/commands.h"
#include "formats/import/load_trace.h"
#include "report/summary.h"
#include "trace/ranges.h"
#include "trace/select.h"

namespace gpuexpect::detail {

Status RunSummary(const SummaryArguments& arguments) {
  const SelectorSpec a = ParseSelector(arguments.overlap.first);
  const SelectorSpec b = ParseSelector(arguments.overlap.second);
  Trace trace = LoadTrace(arguments.trace);
  if (arguments.range) trace = Narrowed(std::move(trace), {*arguments.range, std::nullopt});
  const Summary summary = Summarize(trace, a, b);
  std::cout << (arguments.json ? SummaryJson(summary) : SummaryText(summary));
  return Status::kHolds;
}

}  // namespace gpuexpect::detail
