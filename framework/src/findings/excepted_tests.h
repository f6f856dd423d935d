// Where one test passes the default stream to a function, that finding becomes known, and the
// function could then drop any stream unnoticed. So its entry excepts the tests that pass another.
#pragma once

#include "findings/audit_results.h"
#include "findings/known_findings.h"

namespace gpuexpect::detail {

// What the entry should except after an update with these results, which may be of a few tests
// only. It comes to the same in whichever order the tests' results arrive. No test of
// `unsure_programs` leaves the list.
ExceptedTests TestsToExcept(const KnownFinding& entry, const ResultsByProgram& programs,
                            const std::set<std::string>& unsure_programs);

// Whether an update would make the entry catch a dropped stream in a test where it now does not.
bool LacksExceptedTests(const KnownFinding& entry, const ResultsByProgram& programs);

}  // namespace gpuexpect::detail
