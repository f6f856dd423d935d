// Random programs whose accesses are known, and a plain reference for their races.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace planted {

using gpuexpect::detail::AccessKind;
using gpuexpect::detail::StreamKind;

inline constexpr std::array kStreams{StreamKind::kLegacy, StreamKind::kBlocking,
                                     StreamKind::kNonBlocking, StreamKind::kNonBlocking};
inline constexpr unsigned kEvents = 2;

enum class Memory : std::uint8_t { kDevice, kPinned, kPool };
inline constexpr unsigned kMemoryBytes = 8192;

// `count` elements of `size` bytes, a power of two, each `stride` bytes after the one before.
struct Pattern {
  Memory memory = Memory::kDevice;
  unsigned offset = 0;
  unsigned size = 0;
  unsigned stride = 0;
  unsigned count = 0;
  AccessKind kind = AccessKind::kRead;
};

enum class Does : std::uint8_t {
  kKernel,
  kCopy,  // From its first pattern to its second.
  kMemset,
  kHost,  // One element. No two of these follow each other.
  kAllocate,
  kFree,
  kRecord,
  kWait,
  kSyncStream,
  kSyncEvent,
  kSyncDevice,
};

struct Step {
  Does does = Does::kKernel;
  unsigned stream = 0;
  unsigned event = 0;
  std::vector<Pattern> patterns;
};
using Steps = std::vector<Step>;

// It ends with the pool's block freed and the device idle.
Steps RandomSteps(unsigned seed);

using Pairs = std::set<std::pair<unsigned, unsigned>>;  // Of steps, the earlier first.

// Restates CUDA's rules with whole sets, and compares byte by byte.
Pairs RacesByReference(const Steps& steps);

// `step_of_call` is for each call of the pass. A pair in doubt comes with its steps swapped.
Pairs RacesByGpuexpect(gpuexpect::detail::Pass pass, const std::vector<unsigned>& step_of_call);

}  // namespace planted
