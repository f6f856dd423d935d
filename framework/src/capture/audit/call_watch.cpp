#include "capture/audit/call_watch.h"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <set>
#include <string_view>
#include <utility>

#include "capture/audit/recent_queries.h"
#include "capture/audit/unfreed_blocks.h"
#include "capture/calls/transfers.h"
#include "capture/host/python_stack.h"
#include "capture/state/graphs.h"
#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

// PyTorch's and CuPy's allocators look at their events in each allocation, so a loop that allocates
// would pass for one that polls.
bool IsInAllocatorOfFramework() {
  constexpr std::size_t kInnermostFrames = 8;
  const LastingFrames frames = FramesAt(CurrentStack().addresses);
  const auto last =
      frames.begin() + static_cast<std::ptrdiff_t>(std::min(frames.size(), kInnermostFrames));
  return std::any_of(frames.begin(), last, [](const SourceLocation& frame) {
    const bool is_pytorchs = StartsWithAny(frame.module, {"libc10", "libtorch"});
    return is_pytorchs ? frame.function.find("Allocator") != std::string::npos
                       : StartsWithAny(frame.module, {"memory.cpython", "pinned_memory.cpython"});
  });
}

// The same for each query of a loop, even of one that is written as a recursion.
std::uint64_t PlaceOfQuery(std::vector<void*> frames) {
  std::sort(frames.begin(), frames.end(), std::less<>());
  frames.erase(std::unique(frames.begin(), frames.end()), frames.end());
  return HashOf(frames);
}

std::uint64_t PlaceOfQuery(const ReturnAddresses& stack) { return PlaceOfQuery(stack.addresses); }

std::uint64_t PlaceOfQuery(const RawStack& stack) {
  std::set<std::string_view> lines;
  for (std::string_view rest = stack.python; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    lines.insert(line);
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  std::uint64_t place = PlaceOfQuery(stack.addresses);
  for (const std::string_view line : lines) place += std::hash<std::string_view>()(line);
  return place;
}

void NoteBlocksOf(CUgraphExec launched) {
  const std::shared_ptr<const GraphTopology> graph = FindGraph(launched);
  if (!graph) return;
  for (const GraphMemoryNode& node : graph->memory) {
    if (node.allocates) UnfreedBlocks::Get().NoteLaunched(node.address);
  }
}

void JudgeMemory(JudgedCall& seen, const std::vector<BlockChange>& memory) {
  const CallFacts& facts = *seen.function->facts;
  for (const BlockChange& change : memory) {
    if (!change.frees) {
      if (facts.role == Role::kAllocate) seen.allocated = change;
      continue;
    }
    // A free of a null pointer changes nothing, and one of a pool's block does not wait.
    if (facts.drains_device && change.allocator != Allocator::kStreamOrdered)
      seen.Break(AuditRule::kWait);
    seen.site_of_freed = UnfreedBlocks::Get().NoteFreed(change.block);
  }
}

bool KeepsKindsOfMemory(Action action) {
  return action == Action::kCopy || action == Action::kLaunch || Synchronizes(action);
}

std::uint64_t NewStretch() {
  static std::atomic<std::uint64_t> stretches = 0;
  return ++stretches;
}

}  // namespace

// The call that a thread is in, and what it remembers of earlier ones. It has no destructor, since
// a thread can make calls after its own variables have been destroyed.
struct CallWatch::OpenCall {
  struct Described {
    std::uint64_t epoch = 0;
    CUdeviceptr address = 0;
    MemoryKind kind = MemoryKind::kUnknown;
  };

  struct Noted {
    std::uint64_t site = 0;
    const CudaFunction* function = nullptr;
    RuleSet breaks;
    RuleSet avoids;
  };

  // Whether the watch has had the same of this call stack before. It may forget.
  bool Repeats(std::uint64_t site) {
    const Noted last = std::exchange(noted.at(site % noted.size()),
                                     {site, seen.function, seen.breaks, seen.avoids});
    return last.site == site && last.function == seen.function && last.breaks == seen.breaks &&
           last.avoids == seen.avoids;
  }

  std::uint64_t stretch = 0;
  JudgedCall seen;  // With no function, if the call began before the stretch.
  CUcontext context = nullptr;
  const void* queried = nullptr;  // A stream or an event.
  RecentQueries queries;
  std::array<Described, 4> described;
  std::size_t descriptions = 0;
  std::array<Noted, 64> noted;
};

CallWatch::CallWatch(const AuditOptions& options, Questions ask)
    : in_static_initializer_(options.in_static_initializer), ask_(ask) {
  for (const AuditRule rule : options.rules) rules_.set(PositionOf(rule));
}

CallWatch::OpenCall& CallWatch::ThisThreadsCall() {
  static_assert(std::is_trivially_destructible_v<OpenCall>);
  thread_local OpenCall open;
  if (const std::uint64_t stretch = stretch_; open.stretch != stretch)
    (open = {}).stretch = stretch;
  return open;
}

void CallWatch::Begin() {
  const std::scoped_lock lock(mutex_);
  log_.Take();
  stretch_ = NewStretch();
}

// In the break, memory may have changed its kind.
void CallWatch::Restart() {
  CallTracker::Restart();
  const std::scoped_lock lock(mutex_);
  if (stretch_ != 0) stretch_ = NewStretch();
}

void CallWatch::OnCallBegins(const CudaFunction& call, std::uint32_t /*correlation*/) {
  OpenCall& open = ThisThreadsCall();
  if (open.stretch == 0) return;
  if (!has_had_call_ && !has_had_call_.exchange(true) && !HasPythonReader()) ReadAhead();
  (open.seen = {}).function = &call;
  open.queried = nullptr;
}

// A program's first calls make its context. That takes longer than reading the debug information
// of the source files that they come from, which most later calls come from too.
void CallWatch::ReadAhead() {
  RawStack stack = CurrentStack();
  const std::scoped_lock lock(mutex_);
  read_ahead_ = std::async(std::launch::async, &FramesAt, std::move(stack.addresses));
}

// A loop that copies element by element would spend more on asking the driver than on the audit's
// other work. Part of a page can be pinned, but all of it is on a device or none.
MemoryKind CallWatch::KindOf(OpenCall& open, CUdeviceptr address) const {
  constexpr CUdeviceptr kPageBytes = 4096;
  const std::uint64_t epoch = memory_epoch_;
  for (const OpenCall::Described& known : open.described) {
    const bool is_same = known.kind == MemoryKind::kDevice
                             ? known.address / kPageBytes == address / kPageBytes
                             : known.address == address;
    if (known.epoch == epoch && is_same) return known.kind;
  }
  const MemoryKind kind = ask_.kind_of(address);
  open.described.at(open.descriptions++ % open.described.size()) = {epoch, address, kind};
  return kind;
}

void CallWatch::OnDriverCallEnds(const CudaFunction& call, const DriverCall& driver,
                                 Outcome outcome, const std::vector<BlockChange>& memory) {
  OpenCall& open = ThisThreadsCall();
  JudgedCall& seen = open.seen;
  if (seen.function == nullptr || outcome == Outcome::kFailed) return;
  open.context = driver.current;
  JudgeMemory(seen, memory);
  if (call.facts->action == Action::kNone) return;
  if (seen.allocated) seen.is_captured = IsCaptured(driver);
  if (driver.facts.action == Action::kGraphLaunch) NoteBlocksOf(driver.graph);
  seen.unexplained |= !driver.facts.known;
  // Any other is set-up, which the runtime does inside whichever call comes first.
  if (driver.facts.action != call.facts->action) return;
  if (driver.stream == CU_STREAM_LEGACY) {
    seen.Break(AuditRule::kDefaultStream);
  } else if (driver.stream != nullptr && driver.stream != CU_STREAM_PER_THREAD) {
    seen.avoids.set(PositionOf(AuditRule::kDefaultStream));
  }
  if (Synchronizes(driver.facts.action)) seen.Break(AuditRule::kWait);
  if (driver.facts.action == Action::kQueryStream) open.queried = driver.stream;
  if (driver.facts.action == Action::kQueryEvent) open.queried = driver.event;
  if (driver.facts.action == Action::kCopy || driver.facts.action == Action::kMemset)
    JudgeTransfers(open, driver);
}

bool CallWatch::IsCaptured(const DriverCall& driver) const {
  return driver.stream != nullptr && HasOpenCapture() && ask_.is_capturing(driver.stream);
}

void CallWatch::JudgeTransfers(OpenCall& open, const DriverCall& driver) const {
  JudgedCall& seen = open.seen;
  const std::optional<std::vector<Transfer>> transfers =
      TransfersOf(driver, [&](CUdeviceptr address) { return KindOf(open, address); });
  seen.unexplained |= !transfers;
  if (!transfers) return;
  for (const auto& [ends, op, rule] : *transfers) {
    const bool waits = rule.blocks == Blocks::kAlways && !IsCaptured(driver);
    if (waits) seen.Break(AuditRule::kWait);
    if (op.TouchesPageable()) seen.Break(AuditRule::kPageableCopy);
    if (!waits && !op.TouchesPageable()) continue;
    seen.source = op.source;
    seen.destination = op.destination;
  }
}

void CallWatch::OnContextDestroyed(CUcontext context) {
  UnfreedBlocks::Get().NoteDestroyed(context);
}

void CallWatch::OnCallEnds(const CudaFunction& call, Outcome outcome) {
  OpenCall& open = ThisThreadsCall();
  JudgedCall& seen = open.seen;
  const CallFacts& facts = *call.facts;
  if (seen.function == nullptr || facts.OnlyReads() || facts.role == Role::kLaunchPlumbing) return;
  if (!Queries(facts.action) && !facts.only_sets_own_thread) open.queries.Clear();
  if (!KeepsKindsOfMemory(facts.action)) ++memory_epoch_;
  if (outcome == Outcome::kFailed) return;
  seen.unexplained |= !facts.known;
  if (seen.unexplained || (facts.drains_device && !facts.Frees())) seen.Break(AuditRule::kWait);
  if (seen.allocated) seen.Break(AuditRule::kLeak);
  // A loop that finds the work done at once looks like any other query.
  if (open.queried != nullptr) seen.avoids.set(PositionOf(AuditRule::kWait));

  seen.breaks &= rules_;
  seen.avoids &= rules_;
  if ((seen.breaks | seen.avoids).none() || in_static_initializer_()) return;
  if (HasPythonReader()) return Add(open, StackInPythonTest(/*matters=*/true), outcome);
  Add(open, *Unwind(), outcome);
}

template <typename CallStack>
void CallWatch::Add(OpenCall& open, const CallStack& stack, Outcome outcome) {
  JudgedCall& seen = open.seen;
  const bool is_ready = outcome == Outcome::kSucceeded;
  if (seen.avoids.test(PositionOf(AuditRule::kWait)) && !(is_ready && open.queries.empty()) &&
      open.queries.Polls(PlaceOfQuery(stack), open.queried, is_ready) &&
      !IsInAllocatorOfFramework()) {
    seen.avoids.reset(PositionOf(AuditRule::kWait));
    seen.Break(AuditRule::kWait);
  }
  if (!seen.allocated && seen.site_of_freed == 0 && open.Repeats(SiteNumber(stack))) return;
  const std::scoped_lock lock(mutex_);
  if (stretch_ == open.stretch) log_.Add(seen, stack, open.context);
}

std::vector<Sighting> CallWatch::End() {
  std::unique_lock lock(mutex_);
  stretch_ = 0;
  const std::future<LastingFrames> read_ahead = std::move(read_ahead_);
  std::vector<Sighting> sightings = log_.Take();
  lock.unlock();
  if (read_ahead.valid()) read_ahead.wait();  // Its thread must not outlive the test.
  return WithLeaks(std::move(sightings));
}

}  // namespace gpuexpect::detail
