// A stall may be a wait, or something slow that happened to end just after the gates opened. A
// second pass with several times the patience tells them apart.
#pragma once

#include <optional>

#include "capture/held_run.h"

namespace gpuexpect::detail {

// The plan for that pass, if `run` leaves any of its stalls in doubt.
std::optional<HoldPlan> PlanToConfirm(HoldPlan plan, const HeldRun& run);

// Marks the stalls of `second` that `first` had too.
void MarkRepeatedStalls(const HeldRun& first, HeldRun& second);

}  // namespace gpuexpect::detail
