// Tells a function that has another name from a new caller.
#pragma once

#include <map>
#include <string>

#include "findings/defined_functions.h"
#include "findings/known_findings.h"
#include "trace/lasting_frames.h"

namespace gpuexpect::detail {

using Renames = std::map<std::string, std::string>;  // By a function's former name: its new one.

bool IsInAnEntry(const KnownFindings& known, const std::string& function);

// What the entries that have one of those former names would be now.
KnownFindings RenamedEntries(const KnownFindings& known, const Renames& renames);

// The fewest further renames that make an entry into this finding, which `frames` led to. A former
// name must be none of `defined`, and a new one must be in no entry. Empty if there are
// no such renames.
Renames FindRenames(const KnownFindings& known, const Renames& so_far, const AuditFinding& finding,
                    const LastingFrames& frames, DefinedFunctions& defined);

}  // namespace gpuexpect::detail
