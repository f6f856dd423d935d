// Names a race without line numbers.
#pragma once

#include "analysis/races/races.h"
#include "findings/known_findings.h"

namespace gpuexpect::detail {

// Its parts are such as "kernel spin in Pipeline::Start" and "cudaMalloc in Pipeline::Pipeline".
// `sites` gains the line of each.
AuditFinding FindingOfRace(const Pass& pass, const Race& race, CallSites& sites);

// The entry that accepts a pair which cannot be judged.
KnownFinding EntryForDoubt(const Pass& pass, const Race& doubt);

}  // namespace gpuexpect::detail
