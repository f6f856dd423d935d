// Collects what the calls of each test did. For one thread at a time.
#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "capture/audit/destroyed_objects.h"
#include "capture/calls/call_tracker.h"
#include "capture/host/call_stacks.h"
#include "capture/state/allocations.h"
#include "trace/cuda_calls.h"
#include "trace/sighting.h"
#include "trace/words.h"

namespace gpuexpect::detail {

using RuleSet = std::bitset<Members<AuditRule>().size()>;
inline std::size_t PositionOf(AuditRule rule) { return static_cast<std::size_t>(rule); }

struct JudgedCall {
  const CudaFunction* function = nullptr;
  RuleSet breaks;
  RuleSet avoids;  // As Sighting::avoided has it.
  bool unexplained = false;
  MemoryKind source = MemoryKind::kUnknown;  // Of a copy that breaks a rule.
  MemoryKind destination = MemoryKind::kUnknown;
  std::optional<BlockChange> allocated;
  bool is_captured = false;         // That allocation only became a node of a graph.
  std::uint64_t site_of_freed = 0;  // The SiteNumber of the allocation that it undoes, if known.

  void Break(AuditRule rule) { breaks.set(PositionOf(rule)); }
};

struct CallSiteFrames {
  LastingFrames frames;
  std::vector<void*> code;   // Their return addresses, unless they are Python's.
  std::uint64_t number = 0;  // As SiteNumber gives it.
};

Sighting SightingOf(AuditRule rule, const CudaFunction& function, LastingFrames frames);

// Tells call stacks apart, even if a library is loaded at the addresses of one that was unloaded.
std::uint64_t SiteNumber(const ReturnAddresses& unwound);
std::uint64_t SiteNumber(const RawStack& stack);

// It names a call's frames at once, since a library may be unloaded, or a child process may end,
// before the test does.
class SightingLog {
 public:
  void Add(const JudgedCall& call, const ReturnAddresses& unwound, CUcontext context);
  void Add(const JudgedCall& call, const RawStack& stack, CUcontext context);

  // Ends a test. The names of its call stacks are kept, since most recur in later tests.
  std::vector<Sighting> Take();

 private:
  using Site = std::shared_ptr<const CallSiteFrames>;
  // One line can make different calls through a pointer, or copies of different kinds.
  using Key = std::tuple<const CallSiteFrames*, const CudaFunction*, AuditRule, bool /*avoided*/,
                         LaterObjects>;

  static Site SiteOf(const RawStack& stack, std::uint64_t number);
  void AddAt(const Site& site, const JudgedCall& call, CUcontext context);

  std::unordered_map<std::uint64_t, Site> sites_;
  DestroyedObjects destroyed_;
  std::set<Key> seen_;
  std::vector<Sighting> sightings_;
};

// Adds those of UnfreedBlocks.
std::vector<Sighting> WithLeaks(std::vector<Sighting> sightings);

}  // namespace gpuexpect::detail
