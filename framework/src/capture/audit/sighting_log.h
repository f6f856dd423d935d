// Collects what the calls of one test did. For one thread at a time.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "capture/host/call_stacks.h"
#include "capture/state/allocations.h"
#include "trace/cuda_calls.h"
#include "trace/sighting.h"
#include "trace/words.h"

namespace gpuexpect::detail {

using RuleSet = std::bitset<Members<AuditRule>().size()>;
inline std::size_t PositionOf(AuditRule rule) { return static_cast<std::size_t>(rule); }

struct CudaFunction {
  Name name;
  const CallFacts* facts = nullptr;
};

struct JudgedCall {
  const CudaFunction* function = nullptr;  // There is one of each, which is never destroyed.
  RuleSet breaks;
  RuleSet avoids;  // As Sighting::avoided has it.
  bool unexplained = false;
  MemoryKind source = MemoryKind::kUnknown;  // Of a copy that breaks a rule.
  MemoryKind destination = MemoryKind::kUnknown;
  std::optional<BlockChange> allocated;

  void Break(AuditRule rule) { breaks.set(PositionOf(rule)); }
};

class SightingLog {
 public:
  void Add(const JudgedCall& call, const ReturnAddresses& unwound, CUcontext context);
  void Add(const JudgedCall& call, const RawStack& stack, CUcontext context);
  void NoteFreed(std::uint64_t block) { allocations_.erase(block); }
  void NoteDestroyed(CUcontext context);

  // Each block that is still allocated now counts as a leak.
  std::vector<Sighting> Finish() &&;

 private:
  struct Allocation {
    BlockChange block;
    CUcontext context = nullptr;
    const CudaFunction* function = nullptr;
    std::uint64_t site = 0;
  };
  // One line can make different calls through a pointer, or copies of different kinds.
  using Key = std::tuple<std::uint64_t /*site*/, const CudaFunction*, AuditRule, bool /*avoided*/>;

  void AddAt(std::uint64_t site, const JudgedCall& call, CUcontext context);
  void AddLeaks();

  std::unordered_map<std::uint64_t, RawStack> sites_;
  std::map<Key, Sighting> sightings_;
  std::map<std::uint64_t, Allocation> allocations_;  // By block.
};

}  // namespace gpuexpect::detail
