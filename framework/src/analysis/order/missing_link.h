// Why one operation is not ordered before another: the attempt that came closest.
#pragma once

#include <cstdint>

#include "analysis/order/order.h"

namespace gpuexpect::detail {

struct MissingLink {
  enum class Kind : std::uint8_t {
    kNoAttempt,
    kReversed,          // b is ordered before a.
    kSubmittedLater,    // a is submitted after b.
    kWaitBeforeRecord,  // `wait` came before `record`.
    kRecordReplaced,    // `replacement` recorded the event again between `record` and `wait`.
    kRecordTooEarly,    // `record` came before a.
    kWaitTooLate,       // `wait` came after b.
    kNobodyWaits,       // b's stream never waits for `record`.
    kStagedCopy,        // a is a plain copy from pageable memory, which returns before it is done.
    kNoGraphEdge,       // Both are in one graph launch.
  };

  Kind kind = Kind::kNoAttempt;
  Index record = kNone;  // Calls.
  Index wait = kNone;
  Index replacement = kNone;
};

MissingLink FindMissingLink(const OrderGraph& graph, OpPair unordered);
// For the work of two calls, of which neither is ordered before the other.
MissingLink FindMissingLink(const Pass& pass, Index a, Index b);

}  // namespace gpuexpect::detail
