#include "analysis/waits/confirmation.h"

#include <algorithm>
#include <map>

namespace gpuexpect::detail {
namespace {

constexpr Nanos kPromptReturn = 30'000'000;
constexpr Nanos kPromptHostCode = 1'000'000;

}  // namespace

Confirmation::Confirmation(const Pass& pass) : pass_(pass) {
  op_ends_.reserve(pass.ops.size());
  for (const Op& op : pass.ops) op_ends_.push_back(op.end);
  std::sort(op_ends_.begin(), op_ends_.end());
}

bool Confirmation::OfCall(const Stall& stall) const {
  const auto op_end =
      std::lower_bound(op_ends_.begin(), op_ends_.end(), stall.resumed - kPromptReturn);
  return stall.repeated || stall.queue_full || stall.resumed - stall.released <= kPromptReturn ||
         (op_end != op_ends_.end() && *op_end <= stall.resumed);
}

bool Confirmation::OfHostCode(const Stall& stall) const {
  if (stall.repeated || stall.resumed - stall.released <= kPromptHostCode) return true;
  // A busy GPU ends some operation at almost any time, so only each stream's last one counts.
  std::map<Index, Nanos> last_ends;
  for (const Op& op : pass_.ops) {
    if (pass_.calls[op.call].start > stall.released) break;
    last_ends[op.stream] = std::max(last_ends[op.stream], op.end);
  }
  return std::any_of(last_ends.begin(), last_ends.end(), [&](const auto& entry) {
    return std::abs(stall.resumed - entry.second) <= kPromptHostCode;
  });
}

}  // namespace gpuexpect::detail
