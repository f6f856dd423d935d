// A schedule in the public types.
#pragma once

#include <gpuexpect/findings.h>

#include <optional>
#include <string>
#include <vector>

#include "analysis/timing/schedule.h"

namespace gpuexpect::detail {

Link LinkFor(EdgeKind kind);
Operation ToOperation(const Pass& pass, Index index);

std::vector<CriticalStep> ExplainCriticalPath(const Pass& pass, const Schedule& schedule);
// `ops` must be in scope.
std::vector<OperationSchedule> ExplainSchedule(const Pass& pass, const Schedule& schedule,
                                               const std::vector<Index>& ops);

// Which selected operation waits longest to start, after a line break.
std::string QueueTimeLines(const Trace& trace, const SelectorSpec& selector);

// Why an operation that is ready may not start, as a sentence, if the pass shows a likely cause.
std::optional<std::string> WhyQueued(const Pass& pass);

}  // namespace gpuexpect::detail
