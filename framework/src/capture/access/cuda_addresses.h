// Which addresses are CUDA's. With HMM a kernel can use the host's other memory too, where the
// host's accesses are not watched. Not thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "trace/byte_set.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

class CudaAddresses {
 public:
  void NoteTaken(ByteRange range) { Note(range, kNone); }
  // `next_call` is the first that has not begun.
  void NoteGivenUp(ByteRange range, Index next_call) { Note(range, next_call); }

  // For the bytes of a kernel that this call has launched. They come some time after it has ended,
  // when the program may have freed or unregistered its memory.
  [[nodiscard]] bool HasPageableMemory(const ByteSet& bytes, Index launch) const;

 private:
  void Note(ByteRange range, Index until);

  // The call before which an address was CUDA's, or nothing if it never was. Each holds up to the
  // next address.
  std::map<std::uint64_t, std::optional<Index>> cudas_until_{{0, std::nullopt}};
};

}  // namespace gpuexpect::detail
