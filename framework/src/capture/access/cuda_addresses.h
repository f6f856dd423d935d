// Which addresses are CUDA's. With HMM a kernel can use the host's other memory too, where the
// host's accesses are not watched. Not thread-safe.
#pragma once

#include <cstdint>
#include <map>

#include "trace/byte_set.h"

namespace gpuexpect::detail {

class CudaAddresses {
 public:
  // CUDA has taken them, or given them up.
  void Note(ByteRange range, bool are_cudas);

  // For the bytes of a kernel that has just ended.
  [[nodiscard]] bool HasPageableMemory(const ByteSet& bytes) const;

 private:
  enum class Owner : std::uint8_t { kUnknown, kCuda, kCudaOnce };

  std::map<std::uint64_t, Owner> owners_{{0, Owner::kUnknown}};  // Each holds up to the next.
};

}  // namespace gpuexpect::detail
