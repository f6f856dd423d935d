#include "trace/block_map.h"

#include <iterator>

namespace gpuexpect::detail {

// Until its first block an address counts as that block's, since a kernel that is already running
// can be handed a pointer.
BlockMap::BlockMap(const std::vector<Block>& blocks) : blocks_(blocks) {
  for (Index block = SizeOf(blocks); block-- > 0;) Paint(block);
}

void BlockMap::Paint(Index block) {
  const std::uint64_t begin = blocks_[block].address;
  const std::uint64_t end = begin + blocks_[block].bytes;
  const auto after = owners_.emplace(end, std::prev(owners_.upper_bound(end))->second).first;
  owners_.erase(owners_.lower_bound(begin), after);
  owners_.emplace(begin, block);
}

std::vector<BlockMap::Part> BlockMap::Split(Index call,
                                            const std::shared_ptr<const ByteSet>& bytes) {
  for (; painted_ < blocks_.size() && blocks_[painted_].since <= call; ++painted_) Paint(painted_);
  const ByteRange hull = HullOf(*bytes);
  std::vector<Part> parts;
  for (std::optional<ByteRange> next = hull; next;) {
    const auto after = owners_.upper_bound(next->begin);
    const std::uint64_t end = after != owners_.end() ? std::min(after->first, hull.end) : hull.end;
    const Index block = std::prev(after)->second;
    if (parts.empty() && end == hull.end) return {{block, bytes}};
    std::shared_ptr<const ByteSet>& part = clipped_[{bytes.get(), next->begin, end}];
    if (!part) part = std::make_shared<const ByteSet>(Clipped(*bytes, {next->begin, end}));
    parts.push_back({block, part});
    next = FirstFrom(*bytes, end);
  }
  return parts;
}

}  // namespace gpuexpect::detail
