#pragma once

#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Tells a stall that was waiting from one that may only have been slow. What waits goes on soon
// after the gates open or the work that they held ends. What is slow goes on whenever.
class Confirmation {
 public:
  explicit Confirmation(const Pass& pass);

  [[nodiscard]] bool OfCall(const Stall& stall) const;
  // Stricter, because nothing but the time says that host code has to do with the GPU.
  [[nodiscard]] bool OfHostCode(const Stall& stall) const;

 private:
  const Pass& pass_;
  std::vector<Nanos> op_ends_;  // Sorted.
};

}  // namespace gpuexpect::detail
