// Carries what the processes that a test starts have seen to the process that runs the test. They
// append to a file in its memory, at once, since they may end at any moment. The end of a process
// frees its memory, so they report no leaks.
#pragma once

#include <optional>
#include <vector>

#include "trace/sighting.h"

namespace gpuexpect::detail {

// Names that file for the programs that a test executes.
inline constexpr const char* kAuditParentVariable = "GPUEXPECT_AUDIT_PARENT";

// Makes this the process that runs the tests, and drops what has been reported so far. Throws
// Error.
void ListenToChildren(const AuditRules& rules);
// Since then.
std::vector<Sighting> ReportsOfChildren();

// If the variable names a process that listens, makes this its child and returns its rules.
std::optional<AuditRules> JoinParent();
// It does nothing unless this process has joined one that listens, or was forked from one.
void ReportIfChild(const Sighting& sighting);

}  // namespace gpuexpect::detail
