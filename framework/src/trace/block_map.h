// Which block each address belongs to, as a pass goes on.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

class BlockMap {
 public:
  struct Part {
    Index block = kNone;  // None for memory that CUDA has not allocated.
    std::shared_ptr<const ByteSet> bytes;
  };

  // The blocks must outlive this.
  explicit BlockMap(const std::vector<Block>& blocks);

  // As things stand at that call, which is not before the last one that was asked about. A freed
  // block keeps its addresses until another is given them.
  std::vector<Part> Split(Index call, const std::shared_ptr<const ByteSet>& bytes);

 private:
  void Paint(Index block);

  const std::vector<Block>& blocks_;
  Index painted_ = 0;
  std::map<std::uint64_t, Index> owners_{{0, kNone}};  // Each holds up to the next.
  // So that equal parts are one object, as equal sets are.
  std::map<std::tuple<const ByteSet*, std::uint64_t, std::uint64_t>, std::shared_ptr<const ByteSet>>
      clipped_;
};

}  // namespace gpuexpect::detail
