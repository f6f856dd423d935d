#include "capture/audit/call_watch.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "capture/cuda/copy_ends.h"
#include "capture/cuda/driver_call.h"
#include "capture/host/static_variables.h"
#include "capture/timeline/activity.h"
#include "trace/stream_rules.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

struct Function {
  Name name;
  const CallFacts* facts = nullptr;
};

// `name` is CUPTI's, and a global constant.
const Function& FunctionNamed(const char* name) {
  thread_local std::array<std::pair<const char*, const Function*>, 61> recent{};
  auto& [recent_name, recent_function] =
      recent.at(reinterpret_cast<std::uintptr_t>(name) % recent.size());
  if (recent_name == name) return *recent_function;
  // Never destroyed: CUDA's exit handlers make callbacks.
  static auto& functions = *new std::unordered_map<const char*, Function>();
  static auto& mutex = *new std::mutex();
  const std::scoped_lock lock(mutex);
  Function& function = functions[name];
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

}  // namespace

// The outermost call that a thread is in. A runtime call nests driver calls. It has no destructor,
// since a thread can make calls after its own variables have been destroyed.
struct CallWatch::OpenCall {
  struct Copy {
    MemoryKind source = MemoryKind::kUnknown;
    MemoryKind destination = MemoryKind::kUnknown;
  };
  struct Seen {
    const Function* function = nullptr;
    std::array<bool, Members<AuditRule>().size()> breaks{};
    bool unexplained = false;
    bool on_created_stream = false;
    Copy copy;
    std::optional<BlockChange> allocated;

    void Break(AuditRule rule) { breaks.at(static_cast<std::size_t>(rule)) = true; }
  };

  struct Described {
    std::uint64_t epoch = 0;
    CUdeviceptr address = 0;
    MemoryKind kind = MemoryKind::kUnknown;
  };

  std::uint64_t test = 0;
  int depth = 0;
  int captures = 0;  // That the thread has begun and not ended.
  Seen seen;
  std::array<Described, 4> described;
  std::size_t descriptions = 0;
};

CallWatch::CallWatch(AuditOptions options, KindOfMemory kind_of)
    : options_(std::move(options)), kind_of_(kind_of) {}

CallWatch::OpenCall& CallWatch::ThisThreadsCall() {
  static_assert(std::is_trivially_destructible_v<OpenCall>);
  thread_local OpenCall open;
  if (const std::uint64_t test = test_; open.test != test) (open = {}).test = test;
  return open;
}

void CallWatch::Begin() {
  static std::atomic<std::uint64_t> tests = 0;
  const std::scoped_lock lock(mutex_);
  sightings_.clear();
  allocations_.clear();
  test_ = ++tests;
}

void CallWatch::OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const CUpti_CallbackData& data) {
  OpenCall& open = ThisThreadsCall();
  if (open.test == 0) return;
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (open.depth++ == 0) (open.seen = {}).function = &FunctionNamed(data.functionName);
    return;
  }
  if (open.depth == 0) return;  // It was entered before the test began.
  const CallFacts& facts = *open.seen.function->facts;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && facts.action != Action::kNone && !Failed(data))
    ReadDriverCall(open, id, data);
  if (--open.depth > 0 || facts.OnlyReads() || facts.role == Role::kLaunchPlumbing) return;
  if (facts.action != Action::kCopy && !Synchronizes(facts.action)) ++memory_epoch_;
  Leave(open, data);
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
  OpenCall::Seen& seen = open.seen;
  const CallFacts& facts = *FunctionNamed(data.functionName).facts;
  // Any other is set-up, which the runtime does inside whichever call comes first.
  if (facts.action != seen.function->facts->action) return;
  const DriverCall call = DecodeDriverCall(id, facts, data.functionParams);
  if (call.stream == CU_STREAM_LEGACY) seen.Break(AuditRule::kDefaultStream);
  seen.on_created_stream |= call.stream != nullptr && call.stream != CU_STREAM_LEGACY &&
                            call.stream != CU_STREAM_PER_THREAD;
  seen.unexplained |= !call.facts.known;
  if (Synchronizes(facts.action)) seen.Break(AuditRule::kWait);
  if (facts.action != Action::kCopy) return;

  const auto kind_of = [&](const CopyEnd& end) {
    return end.address ? KindOf(open, *end.address) : MemoryKind::kDevice;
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
    if (waits || copy.TouchesPageable()) seen.copy = {copy.source, copy.destination};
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
    allocations_.erase(change.block);
  }
}

void CallWatch::OnContextDestroyed(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  for (auto entry = allocations_.begin(); entry != allocations_.end();)
    entry = entry->second.context == context ? allocations_.erase(entry) : std::next(entry);
}

void CallWatch::Leave(OpenCall& open, const CUpti_CallbackData& data) {
  OpenCall::Seen& seen = open.seen;
  const CallFacts& facts = *seen.function->facts;
  if (facts.action == Action::kEndCapture) open.captures = std::max(0, open.captures - 1);
  if (Failed(data)) return;
  if (facts.action == Action::kBeginCapture) ++open.captures;
  seen.unexplained |= !facts.known;
  if (seen.unexplained || (facts.drains_device && !facts.Frees())) seen.Break(AuditRule::kWait);
  if (seen.allocated) seen.Break(AuditRule::kLeak);

  const auto is_broken = [&](AuditRule rule) {
    return seen.breaks.at(static_cast<std::size_t>(rule));
  };
  const auto is_noted = [&](AuditRule rule) {
    return is_broken(rule) ||
           (rule == AuditRule::kDefaultStream && options_.notes_avoided && seen.on_created_stream);
  };
  const AuditRules& rules = options_.rules;
  if (std::none_of(rules.begin(), rules.end(), is_noted) || options_.in_static_initializer())
    return;
  RawStack stack = CurrentStack();
  const std::uint64_t site = stack.Hash();
  const Name& name = seen.function->name;
  const std::scoped_lock lock(mutex_);
  if (test_ != open.test) return;
  if (const auto [entry, added] = sites_.try_emplace(site); added)
    entry->second.raw = std::move(stack);
  for (const AuditRule rule : rules) {
    if (!is_noted(rule)) continue;
    if (rule == AuditRule::kLeak && seen.allocated) {
      allocations_[seen.allocated->block] = {*seen.allocated, data.context, name, site};
      continue;
    }
    Sighting& sighting = sightings_[{site, &name.str(), rule, !is_broken(rule)}];
    if (sighting.count++ > 0) continue;
    sighting.call.name = name;
    sighting.call.action = facts.action;
    sighting.call.blocking_form = facts.blocking_form;
    sighting.call.unexplained = seen.unexplained;
    sighting.copy = CopyBetween(seen.copy.source, seen.copy.destination);
  }
}

// A block that a static variable points to is kept for later calls, whichever test made it.
void CallWatch::AddLeaks() {
  std::map<std::uint64_t, std::vector<const Allocation*>> by_site;
  for (const auto& [block, allocation] : allocations_) {
    if (!WasFreed(allocation.block)) by_site[allocation.site].push_back(&allocation);
  }
  for (const auto& [site, allocations] : by_site) {
    const StaticPointers pointers(sites_.at(site).raw);
    for (const Allocation* allocation : allocations) {
      const std::uint64_t bytes = allocation->block.bytes.value_or(0);
      if (allocation->block.address != 0 && pointers.AnyInto(allocation->block.address, bytes))
        continue;
      Sighting& leak = sightings_[{site, &allocation->call.str(), AuditRule::kLeak, false}];
      leak.call.name = allocation->call;
      ++leak.count;
      leak.leaked_bytes += bytes;
    }
  }
}

std::vector<Sighting> CallWatch::End() {
  {
    // No callback touches the sites or the sightings from here on.
    const std::scoped_lock lock(mutex_);
    test_ = 0;
    AddLeaks();
  }
  std::vector<Sighting> sightings;
  for (auto& [key, sighting] : sightings_) {
    Site& site = sites_.at(std::get<0>(key));
    if (!site.stack) site.stack = Symbolize(site.raw);
    sighting.rule = std::get<AuditRule>(key);
    sighting.avoided = std::get<bool>(key);
    sighting.call.stack = site.stack;
    sightings.push_back(std::move(sighting));
  }
  return sightings;
}

}  // namespace gpuexpect::detail
