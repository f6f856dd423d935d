// Access to a trace's passes that throws CannotJudge rather than hand over incomplete evidence.
#pragma once

#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Null if there is none.
const Pass* FindPass(const Trace& trace, PassKind kind);
// The one that says what each call did: the held pass, or a whole program.
const Pass* FindDetailedPass(const Trace& trace);
const Gap* FindGap(const Pass& pass, GapKind kind);

void RequireNoGap(const Pass& pass, GapKind kind);

// The detailed pass, with no record lost and at least one call.
const Pass& HeldPass(const Trace& trace);

// The timed passes: at least one, with no record lost, all doing the held pass's GPU work. A whole
// program is its own, unless it was held or sampled.
std::vector<const Pass*> TimedPasses(const Trace& trace);

// Whether it has a pass that ran freely.
bool HasTiming(const Trace& trace);

}  // namespace gpuexpect::detail
