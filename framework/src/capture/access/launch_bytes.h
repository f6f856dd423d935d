// Turns the cells that the device sends for one launch into sets of bytes.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "capture/access/device/shadow_layout.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// An Access that has no place in a pass yet.
struct Touched {
  AccessKind kind = AccessKind::kRead;
  Unseen unseen = Unseen::kNothing;
  ByteSet bytes;  // Empty for "any".
  shadow::Site site = shadow::kNoSite;
};

inline Touched AnyBytes(Unseen why, AccessKind kind = AccessKind::kWrite) {
  return {kind, why, {}};
}

class LaunchBytes {
 public:
  // A set with more runs than this keeps only its pages, as bytes that may have been touched.
  static constexpr std::size_t kMostRuns = 1U << 18U;

  void Add(const shadow::Cell& cell);
  // `state` is that of the launch's slot.
  std::vector<Touched> Take(std::uint32_t state, bool can_read_tensor_maps);

 private:
  using Bits = std::array<std::uint32_t, shadow::kWordsInEntry>;
  struct Page {
    std::uint64_t number = 0;
    std::uint32_t first_bit = 0;
    std::uint32_t end_bit = 0;
    const Bits* bits = nullptr;  // In place of those two.
  };

  static Touched BytesOf(std::vector<Page>& pages, unsigned unit_log);

  std::map<std::tuple<shadow::Touch, shadow::Form, shadow::Site>, std::vector<Page>> pages_;
  std::deque<Bits> bits_;
  std::vector<shadow::Tile> tiles_;
};

}  // namespace gpuexpect::detail
