#pragma once

#include <algorithm>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// The operations that one call made, as a range in `pass.ops`.
class OpsOfCall {
 public:
  OpsOfCall(const Pass& pass, Index call)
      : begin_(std::partition_point(pass.ops.begin(), pass.ops.end(),
                                    [&](const Op& op) { return op.call < call; })),
        end_(std::find_if(begin_, pass.ops.end(), [&](const Op& op) { return op.call != call; })) {}

  [[nodiscard]] auto begin() const { return begin_; }
  [[nodiscard]] auto end() const { return end_; }
  // Null if it made none.
  [[nodiscard]] const Op* First() const { return begin_ != end_ ? &*begin_ : nullptr; }

 private:
  std::vector<Op>::const_iterator begin_;
  std::vector<Op>::const_iterator end_;
};

}  // namespace gpuexpect::detail
