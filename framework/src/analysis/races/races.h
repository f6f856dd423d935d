// Finds the accesses of a pass that touch the same byte with no order between them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/order/order_graph.h"

namespace gpuexpect::detail {

// Why a pair may be a race, but need not be.
enum class Doubt : std::uint8_t {
  kNone,
  kOrder,   // Something that the calls do not show may order them.
  kAccess,  // One of the two is unseen.
};

struct Race {
  // Accesses, in the order in which they were submitted. A thread's touch always comes first.
  Index first = kNone;
  Index second = kNone;
  Doubt doubt = Doubt::kNone;
  Index block = kNone;
  std::optional<ByteRange> bytes;  // Some that both touch. Nothing if one may touch any.
};

// One for each two places in the code and place of allocation, and one for each place whose access
// is unseen. Those without a doubt come first.
std::vector<Race> FindRaces(const OrderGraph& graph);

Index NodeOfAccess(const OrderGraph& graph, const Access& access);

// The access that a race of Doubt::kAccess is reported for: the first, if both are unseen.
Index UnseenAccessOf(const Pass& pass, const Race& race);

}  // namespace gpuexpect::detail
