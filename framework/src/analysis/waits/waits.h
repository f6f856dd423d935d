// Turns the explicit synchronises and the stalls of a held pass into host waits.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Points into its pass.
struct HostWait {
  const Pass* pass = nullptr;
  const Call* call = nullptr;  // For kHostCode, the last call before it, or null.
  WaitKind kind = WaitKind::kOther;
  bool confirmed = true;     // Otherwise it may only have been slow.
  bool device_wide = false;  // Otherwise it is for `stream`, if that is known.
  Index stream = kNone;
  const Op* op = nullptr;        // The first operation of the call, if it has any.
  std::size_t calls_before = 0;  // How many calls had enqueued something before it.
  Index stall = kNone;           // Of the pass, unless it is a synchronise or was inferred.
  const Call* behind = nullptr;  // Another thread's wait, which kept this call from returning.
  bool recurs = false;           // It is a module load that runs of the body make again.
  bool gave_up = false;          // It is a poll that ended before the work did.
  bool in_some_runs = false;     // It is of a further held pass.

  [[nodiscard]] bool InScope() const {
    return kind == WaitKind::kHostCode ? !pass->stalls[stall].out_of_scope : !call->out_of_scope;
  }
};

// Why a call of the pass waited, if its form or the memory that it copies says so. `op` may be
// null.
std::optional<WaitKind> KindByFormAndMemory(const Pass& pass, Action action, bool blocking_form,
                                            const Op* op);

// In call order. One wait that shows in several calls is reported at the first.
std::vector<HostWait> FindWaits(const Pass& pass);

// Those of a further held pass that count. Whether such a pass runs depends on the times of the
// timed passes, so what CUDA or another thread does by chance must not decide a verdict there.
std::vector<HostWait> WaitsOfAFurtherPass(const Pass& pass);

// Whether UnallowedWaits rests on a timeline rather than on holding the streams.
bool WaitsAreInferred(const Trace& trace);

// Whether a program's launch queue filled while its streams were held. That is no wait of its own.
bool HoldFilledTheQueue(const Trace& trace);

// Which passes an empty result speaks for.
enum class WaitsOf : std::uint8_t { kEveryPass, kHeldPass };

// The confirmed waits that no allowance covers, of the first held pass that has any. Unless they
// are inferred, an empty result is a proof: where it would not be, this throws CannotJudge.
std::vector<HostWait> UnallowedWaits(const Trace& trace, const std::vector<AllowanceSpec>& allowed,
                                     WaitsOf passes = WaitsOf::kEveryPass);

}  // namespace gpuexpect::detail
