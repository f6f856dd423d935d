#include "capture/audit/call_watch.h"

#include <algorithm>
#include <array>
#include <memory>
#include <unordered_map>
#include <utility>

#include "capture/cuda/copy_ends.h"
#include "capture/cuda/driver_call.h"
#include "capture/host/python_stack.h"
#include "capture/timeline/activity.h"
#include "trace/stream_rules.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// `name` is CUPTI's, and a global constant.
const CudaFunction& FunctionNamed(const char* name) {
  thread_local std::array<std::pair<const char*, const CudaFunction*>, 61> recent{};
  auto& [recent_name, recent_function] =
      recent.at(reinterpret_cast<std::uintptr_t>(name) % recent.size());
  if (recent_name == name) return *recent_function;
  // Never destroyed: CUDA's exit handlers make callbacks.
  static auto& functions = *new std::unordered_map<const char*, CudaFunction>();
  static auto& mutex = *new std::mutex();
  const std::scoped_lock lock(mutex);
  CudaFunction& function = functions[name];
  if (function.facts == nullptr) {
    function.name = Name(PlainCallName(name));
    function.facts = &FactsOf(function.name.str());
  }
  recent_name = name;
  return *(recent_function = &function);
}

// Whether a query is ready depends on timing, so either answer counts as success.
bool Failed(const CUpti_CallbackData& data) {
  return data.functionReturnValue != nullptr &&
         OutcomeOf(As<std::uint32_t>(data.functionReturnValue)) == Outcome::kFailed;
}

std::uint64_t NewStretch() {
  static std::atomic<std::uint64_t> stretches = 0;
  return ++stretches;
}

}  // namespace

// The outermost call that a thread is in. A runtime call nests driver calls. It has no destructor,
// since a thread can make calls after its own variables have been destroyed.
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
  int depth = 0;
  int captures = 0;  // That the thread has begun and not ended.
  JudgedCall seen;
  std::array<Described, 4> described;
  std::size_t descriptions = 0;
  std::array<Noted, 64> noted;
};

CallWatch::CallWatch(const AuditOptions& options, KindOfMemory kind_of)
    : in_static_initializer_(options.in_static_initializer), kind_of_(kind_of) {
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
  log_ = {};
  stretch_ = NewStretch();
}

// In the break, a thread may have left the call that it was in, and memory may have changed its
// kind.
void CallWatch::OnObservationStarting() {
  const std::scoped_lock lock(mutex_);
  if (stretch_ != 0) stretch_ = NewStretch();
}

void CallWatch::OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const CUpti_CallbackData& data) {
  OpenCall& open = ThisThreadsCall();
  if (open.stretch == 0) return;
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (!has_had_call_ && !has_had_call_.exchange(true) && !HasPythonReader()) ReadAhead();
    if (open.depth++ == 0) (open.seen = {}).function = &FunctionNamed(data.functionName);
    return;
  }
  if (open.depth == 0) return;  // It was entered before the stretch began.
  const CallFacts& facts = *open.seen.function->facts;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && facts.action != Action::kNone && !Failed(data))
    ReadDriverCall(open, id, data);
  if (--open.depth > 0 || facts.OnlyReads() || facts.role == Role::kLaunchPlumbing) return;
  if (facts.action != Action::kCopy && !Synchronizes(facts.action)) ++memory_epoch_;
  Leave(open, data);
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
  const MemoryKind kind = kind_of_(address);
  open.described.at(open.descriptions++ % open.described.size()) = {epoch, address, kind};
  return kind;
}

void CallWatch::ReadDriverCall(OpenCall& open, CUpti_CallbackId id,
                               const CUpti_CallbackData& data) const {
  JudgedCall& seen = open.seen;
  const CallFacts& facts = *FunctionNamed(data.functionName).facts;
  // Any other is set-up, which the runtime does inside whichever call comes first.
  if (facts.action != seen.function->facts->action) return;
  const DriverCall call = DecodeDriverCall(id, facts, data.functionParams);
  if (call.stream == CU_STREAM_LEGACY) {
    seen.Break(AuditRule::kDefaultStream);
  } else if (call.stream != nullptr && call.stream != CU_STREAM_PER_THREAD) {
    seen.avoids.set(PositionOf(AuditRule::kDefaultStream));
  }
  seen.unexplained |= !call.facts.known;
  if (Synchronizes(facts.action)) seen.Break(AuditRule::kWait);
  if (facts.action != Action::kCopy) return;

  const auto kind_of = [&](const CopyEnd& end) {
    return end.on_device ? MemoryKind::kDevice : KindOf(open, end.address);
  };
  const std::optional<std::vector<CopyEnds>> copies = ReadCopyEnds(id, data.functionParams);
  seen.unexplained |= !copies;
  if (!copies) return;
  for (const CopyEnds& ends : *copies) {
    const Op copy = CopyBetween(kind_of(ends.source), kind_of(ends.destination));
    const bool waits =
        open.captures == 0 && RuleForReturn(copy, facts.blocking_form).blocks == Blocks::kAlways;
    if (waits) seen.Break(AuditRule::kWait);
    if (copy.TouchesPageable()) seen.Break(AuditRule::kPageableCopy);
    if (!waits && !copy.TouchesPageable()) continue;
    seen.source = copy.source;
    seen.destination = copy.destination;
  }
}

void CallWatch::OnMemoryChanged(const std::vector<BlockChange>& changes) {
  OpenCall& open = ThisThreadsCall();
  if (open.depth == 0) return;
  const CallFacts& facts = *open.seen.function->facts;
  for (const BlockChange& change : changes) {
    if (!change.frees) {
      if (facts.role == Role::kAllocate && change.bytes) open.seen.allocated = change;
      continue;
    }
    // A free of a null pointer changes nothing, and one of a pool's block does not wait.
    if (facts.drains_device && change.allocator != Allocator::kStreamOrdered)
      open.seen.Break(AuditRule::kWait);
    const std::scoped_lock lock(mutex_);
    log_.NoteFreed(change.block);
  }
}

void CallWatch::OnContextDestroyed(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  log_.NoteDestroyed(context);
}

void CallWatch::Leave(OpenCall& open, const CUpti_CallbackData& data) {
  JudgedCall& seen = open.seen;
  const CallFacts& facts = *seen.function->facts;
  if (facts.action == Action::kEndCapture) open.captures = std::max(0, open.captures - 1);
  if (Failed(data)) return;
  if (facts.action == Action::kBeginCapture) ++open.captures;
  seen.unexplained |= !facts.known;
  if (seen.unexplained || (facts.drains_device && !facts.Frees())) seen.Break(AuditRule::kWait);
  if (seen.allocated) seen.Break(AuditRule::kLeak);

  seen.breaks &= rules_;
  seen.avoids &= rules_;
  if ((seen.breaks | seen.avoids).none() || in_static_initializer_()) return;
  const auto add = [&](const auto& stack, std::uint64_t site) {
    if (!seen.allocated && open.Repeats(site)) return;
    const std::scoped_lock lock(mutex_);
    if (stretch_ == open.stretch) log_.Add(seen, stack, data.context);
  };
  if (HasPythonReader()) {
    const RawStack stack = StackInPythonTest(/*matters=*/true);
    return add(stack, stack.Hash());
  }
  const std::shared_ptr<const ReturnAddresses> unwound = Unwind();
  add(*unwound, unwound->hash);
}

std::vector<Sighting> CallWatch::End() {
  std::unique_lock lock(mutex_);
  stretch_ = 0;
  const std::future<LastingFrames> read_ahead = std::move(read_ahead_);
  SightingLog log = std::exchange(log_, {});
  lock.unlock();
  if (read_ahead.valid()) read_ahead.wait();  // Its thread must not outlive the test.
  return std::move(log).Finish();
}

}  // namespace gpuexpect::detail
