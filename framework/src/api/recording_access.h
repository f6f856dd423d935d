// Lets the fronts and the tests reach the trace inside a Recording.
#pragma once

#include <gpuexpect/recording.h>

#include <string>

#include "analysis/memory/memory.h"
#include "trace/evidence.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

struct RecordingAccess {
  static Recording FromTrace(Trace trace);
  static Recording Unrecorded(std::string reason);

  // Throws NotRecorded.
  static const Trace& TraceOf(const Recording& recording);
};

// Whether it is of Python code. Rules that depend on that ask this, and never which front is
// asking.
bool IsOfPython(const Trace& trace);

// MeasureMemory, for a question about this one figure. Throws CannotJudge if a pool hides it.
MemoryAmount MemoryInSight(const Trace& trace, MemoryFigure figure);

// Why a and b overlap less than they might, after a line break. Empty if that is not known.
std::string LostOverlapLines(const Recording& recording, const Selector& a, const Selector& b);

// Rethrows with "FILE:LINE: cannot judge: " in front.
[[noreturn]] void RethrowAt(CallSite site, const CannotJudge& error);

// Returns `query(trace)`, with the caller's line in a CannotJudge that it throws. Nothing is asked
// of an incomplete trace. The query may take from a trace that is not const.
template <typename TraceType, typename Query>
auto AskOfTrace(TraceType& trace, CallSite site, Query query) {
  try {
    for (const Pass& pass : trace.passes) RequireEvidence(pass, Evidence::kEnd);
    return query(trace);
  } catch (const CannotJudge& error) {
    RethrowAt(site, error);
  }
}

template <typename Query>
auto Ask(const Recording& recording, CallSite site, Query query) {
  return AskOfTrace(RecordingAccess::TraceOf(recording), site, query);
}

}  // namespace gpuexpect::detail
