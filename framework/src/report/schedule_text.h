// A schedule in the public types.
#pragma once

#include <gpuexpect/findings.h>

#include <vector>

#include "analysis/schedule.h"

namespace gpuexpect::detail {

Link LinkFor(EdgeKind kind);
Operation ToOperation(const Pass& pass, Index index);

std::vector<CriticalStep> ExplainCriticalPath(const Pass& pass, const Schedule& schedule);
// `ops` must be in scope.
std::vector<OperationSchedule> ExplainSchedule(const Pass& pass, const Schedule& schedule,
                                               const std::vector<Index>& ops);

}  // namespace gpuexpect::detail
