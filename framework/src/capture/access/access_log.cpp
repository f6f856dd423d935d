#include "capture/access/access_log.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "capture/access/host/host_stack.h"
#include "capture/host/nvtx.h"
#include "capture/host/thread_roles.h"
#include "capture/state/handles.h"

namespace gpuexpect::detail {
namespace {

// More would make a trace that cannot be read back.
constexpr std::size_t kMostRunsInAPass = 1U << 22U;

}  // namespace

AccessLog::AccessLog() {
  run_.pass.kind = PassKind::kRaces;
  run_.pass.collected = {Evidence::kRecords,  Evidence::kEnd,        Evidence::kOrder,
                         Evidence::kAllOrder, Evidence::kKnownCalls, Evidence::kAllWork};
  PrepareHostStacks();
  host_watch_ = HostWatch::Start(
      {[this](const HostAccess& access) {
         std::vector<Touched> touched{{access.kind, Unseen::kNothing, SetOf({access.bytes})}};
         if (access.doubtful_end > access.bytes.end) {
           touched.push_back({access.kind, Unseen::kHostInstruction,
                              SetOf({{access.bytes.end, access.doubtful_end}})});
         }
         AddHostAccess("host code", access.stack, std::move(touched));
       },
       [this](Unseen why, const std::shared_ptr<const ByteSet>& bytes, const RawStack& stack) {
         AddHostAccess("host code", stack, {{AccessKind::kWrite, why, bytes ? *bytes : ByteSet()}});
       },
       [this](const std::string& reason) { AddGap(Evidence::kAllWork, reason); },
       [this](std::uintptr_t token) { Tell(token); },
       [this](std::uintptr_t token) { Hear(token); }});
}

Nanos AccessLog::Now() const {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count();
}

// PyTorch runs a backward pass on a thread of its own while the caller waits, so what either has
// waited for holds for both.
std::uint32_t AccessLog::NumberOfThisThread() {
  thread_local std::uint32_t number = kNone;
  if (number == kNone) number = gettid() == getpid() ? 0 : ++other_threads_;
  return number != 0 && IsAutogradThread() ? 0 : number;
}

Index AccessLog::Add(const std::string& name, const RawStack& stack) {
  Call call;
  call.name = names_.Get(name);
  call.thread = NumberOfThisThread();
  call.start = call.end = Now();
  call.outcome = Outcome::kFailed;  // Until it has returned.
  return calls_.Add(std::move(call), stack);
}

AccessLog::Begun AccessLog::Begin(const std::string& name, const DriverCall& driver_call) {
  const RawStack stack = CallersStack();
  Begun begun;
  CUcontext context = driver_call.context != nullptr ? driver_call.context : driver_call.current;
  if (driver_call.stream != nullptr) {
    begun.stream = FactsOfStream(driver_call.stream, driver_call.current);
    context = begun.stream.context;
  }
  const std::scoped_lock lock(mutex_);
  Index stream = streams_.Find(driver_call.stream, driver_call.current);
  if (stream == kNone && driver_call.stream != nullptr)
    stream = streams_.Add(driver_call.stream, driver_call.current, begun.stream);
  begun.call = Add(name, stack);
  calls_.Describe(begun.call, driver_call, stream);
  run_.pass.calls[begun.call].context = streams_.NumberOf(context);
  run_.pass.calls[begun.call].unexplained = !driver_call.facts.known;
  return begun;
}

void AccessLog::AddIdle(const std::string& name, CUcontext context) {
  const RawStack stack = CallersStack();
  const std::scoped_lock lock(mutex_);
  for (const std::uint32_t number :
       context != nullptr ? std::vector{streams_.NumberOf(context)} : streams_.LiveContexts()) {
    const Index at = Add(name, stack);
    run_.pass.calls[at].action = Action::kSyncDevice;
    run_.pass.calls[at].context = number;
    Finish(at, Outcome::kSucceeded, /*captured=*/false, {});
  }
}

std::shared_ptr<const ByteSet> AccessLog::Shared(ByteSet bytes) {
  const std::uint64_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(bytes.data()), bytes.size() * sizeof(ByteRun)});
  const auto [first, last] = sets_.equal_range(hash);
  const auto same =
      std::find_if(first, last, [&](const auto& one) { return *one.second == bytes; });
  if (same != last) return same->second;
  if (bytes.size() > 1 && runs_ + bytes.size() > kMostRunsInAPass) return nullptr;
  runs_ += bytes.size();
  return sets_.emplace(hash, std::make_shared<const ByteSet>(std::move(bytes)))->second;
}

void AccessLog::Append(LoggedWork& work, std::vector<Touched> touched) {
  for (Touched& one : touched) {
    Access& access = work.accesses.emplace_back();
    access.kind = one.kind;
    access.unseen = one.unseen;
    work.sites.push_back(one.site);
    if (one.bytes.empty()) continue;
    const ByteRange hull = HullOf(one.bytes);
    access.bytes = Shared(std::move(one.bytes));
    if (access.bytes) continue;
    access.unseen = Unseen::kTooScattered;
    access.bytes = Shared(SetOf({hull}));
  }
}

AccessLog::WorkNumber AccessLog::AddWork(Index call, Work work,
                                         std::shared_ptr<const PatchedKernel> kernel) {
  const std::scoped_lock lock(mutex_);
  LoggedWork& logged = works_.emplace_back();
  logged = {call, work.node, std::move(work.op), std::move(kernel), {}, {}};
  Append(logged, std::move(work.touched));
  return works_.size() - 1;
}

void AccessLog::AddKnown(WorkNumber work, std::vector<Touched> touched) {
  const std::scoped_lock lock(mutex_);
  Append(works_[work], std::move(touched));
}

void AccessLog::SetNode(WorkNumber work, Index node) {
  const std::scoped_lock lock(mutex_);
  works_[work].node = node;
}

void AccessLog::SetDestination(WorkNumber memset, MemoryKind kind) {
  const std::scoped_lock lock(mutex_);
  if (std::optional<Op>& op = works_[memset].op) op->destination = kind;
}

void AccessLog::Await(WorkNumber kernel) {
  const std::scoped_lock lock(mutex_);
  works_[kernel].awaited = true;
}

void AccessLog::CheckWatched(const std::vector<Access>& accesses) {
  for (const Access& access : accesses) {
    if (access.unseen != Unseen::kNothing) continue;
    const ByteRange hull = HullOf(*access.bytes);
    for (auto part = unwatched_.upper_bound(hull.begin);
         part != unwatched_.end() && part->second < hull.end; ++part) {
      const std::optional<ByteRange> next = FirstFrom(*access.bytes, part->second);
      if (!next || next->begin >= part->first) continue;
      NoteGapOfOneUse(
          host_watch_ == nullptr
              ? std::string("the host's accesses were not seen, because the program did not "
                            "load ") +
                    kPreloadedLibrary + " through LD_PRELOAD"
              : "the host's accesses were not seen where memory of cudaHostRegister is "
                "read-only or shares a page with other data. Register whole pages");
    }
  }
}

void AccessLog::End(Index at, Outcome outcome, bool captured,
                    const std::vector<WorkNumber>& works) {
  const std::scoped_lock lock(mutex_);
  Finish(at, outcome, captured, works);
}

void AccessLog::Finish(Index at, Outcome outcome, bool captured,
                       const std::vector<WorkNumber>& works) {
  Call& call = run_.pass.calls[at];
  call.end = Now();
  call.outcome = outcome;
  call.captured = captured;
  if (!call.TookEffect() || call.action == Action::kNone) return;
  const std::optional<Op>& op = works.empty() ? std::nullopt : works_[works.front()].op;
  const std::vector<Index> finished = pending_.Follow(at, op ? &*op : nullptr);
  std::vector<Access> accesses;
  for (const WorkNumber work : pending_.IsPending(at) ? works : std::vector<WorkNumber>())
    accesses.insert(accesses.end(), works_[work].accesses.begin(), works_[work].accesses.end());
  CheckWatched(accesses);
  if (host_watch_ == nullptr) return;
  const auto kernels = std::count_if(works.begin(), works.end(),
                                     [&](WorkNumber work) { return works_[work].awaited; });
  host_watch_->Expect(at, static_cast<std::size_t>(kernels), accesses);
  if (!finished.empty()) host_watch_->Finish(finished);
}

void AccessLog::AddCollected(WorkNumber number, std::vector<Touched> touched) {
  const std::scoped_lock lock(mutex_);
  LoggedWork& work = works_[number];
  work.awaited = false;
  const auto known = static_cast<std::ptrdiff_t>(work.accesses.size());
  Append(work, std::move(touched));
  const std::vector<Access> added(work.accesses.begin() + known, work.accesses.end());
  CheckWatched(added);
  const auto uses_hmm = [&](const Access& access) {
    return access.unseen == Unseen::kNothing &&
           addresses_.HasPageableMemory(*access.bytes, work.call);
  };
  if (std::any_of(added.begin(), added.end(), uses_hmm)) {
    NoteGapOfOneUse("kernel " + QualifiedName(work.kernel->name.str()) +
                    " uses pageable memory directly, as HMM allows. The host's "
                    "accesses are not seen there. Use cudaMallocManaged");
  }
  if (host_watch_ != nullptr) host_watch_->Learn(work.call, added);
}

void AccessLog::AddHostAccess(const std::string& name, const RawStack& stack,
                              std::vector<Touched> touched) {
  const std::scoped_lock lock(mutex_);
  NoteHostAccess(name, stack, std::move(touched));
}

Call& AccessLog::NoteHostAccess(const std::string& name, const RawStack& stack,
                                std::vector<Touched> touched) {
  LoggedWork& work = works_.emplace_back();
  work.call = Add(name, stack);
  run_.pass.calls[work.call].action = Action::kHostAccess;
  run_.pass.calls[work.call].outcome = Outcome::kSucceeded;
  Append(work, std::move(touched));
  return run_.pass.calls[work.call];
}

void AccessLog::AddThreadLink(Action action, Index link) {
  Call& call = run_.pass.calls[Add("host code", {})];
  call.action = action;
  call.outcome = Outcome::kSucceeded;
  call.event = link;
}

void AccessLog::Tell(std::uintptr_t token) {
  const std::scoped_lock lock(mutex_);
  AddThreadLink(Action::kTellThread, told_[token] = SizeOf(run_.pass.calls));
}

void AccessLog::Hear(std::uintptr_t token) {
  const std::scoped_lock lock(mutex_);
  if (const auto link = told_.extract(token)) AddThreadLink(Action::kHearThread, link.mapped());
}

void AccessLog::AddHostFree(const std::string& name, ByteSet bytes) {
  AddHostAccess(name, CallersStack(), {{AccessKind::kFree, Unseen::kNothing, std::move(bytes)}});
}

void AccessLog::StartWatching(ByteRange bytes) {
  if (host_watch_->AddMemory(bytes)) {
    NoteHostAccess(
        "host code", CallersStack(),
        {{AccessKind::kWrite, Unseen::kOtherThread, SetOf({GuardedPages::PagesOf(bytes)})}});
  }
  if (!host_watch_->TellsThreadsApart() && !std::exchange(has_any_thread_, true))
    NoteHostAccess("host code", {}, {AnyBytes(Unseen::kAnyThread)}).thread = ++other_threads_;
}

void AccessLog::Watch(ByteRange bytes, CUcontext context, Pages pages) {
  host_blocks_[bytes.begin] = {bytes, context};
  ByteRange whole = bytes;
  if (pages == Pages::kWhole) {
    whole = {GuardedPages::PagesOf({0, bytes.begin}).end,
             GuardedPages::PagesOf({bytes.end, 0}).begin};
  }
  if (host_watch_ == nullptr || pages == Pages::kNone || whole.begin >= whole.end)
    whole = {bytes.end, bytes.end};
  if (whole.begin < whole.end) StartWatching(whole);
  if (bytes.begin < whole.begin) unwatched_[whole.begin] = bytes.begin;
  if (whole.end < bytes.end) unwatched_[bytes.end] = whole.end;
}

void AccessLog::Unwatch(ByteRange bytes) {
  unwatched_.erase(unwatched_.upper_bound(bytes.begin), unwatched_.upper_bound(bytes.end));
  if (host_watch_ != nullptr) host_watch_->RemoveMemory(bytes);
}

void AccessLog::AddBlock(Block block, CUcontext context, Pages pages) {
  const std::scoped_lock lock(mutex_);
  block.since = block.call != kNone ? block.call : SizeOf(run_.pass.calls);
  std::vector<Block>& blocks = run_.pass.blocks;
  const auto earlier = std::find_if(blocks.rbegin(), blocks.rend(),
                                    [&](const Block& other) { return other.since <= block.since; });
  blocks.insert(earlier.base(), block);
  addresses_.NoteTaken({block.address, block.address + block.bytes});
  if (block.kind != MemoryKind::kDevice)
    Watch({block.address, block.address + block.bytes}, context, pages);
}

void AccessLog::NoteAddresses(ByteRange range, bool are_cudas) {
  const std::scoped_lock lock(mutex_);
  if (are_cudas) return addresses_.NoteTaken(range);
  addresses_.NoteGivenUp(range, SizeOf(run_.pass.calls));
}

void AccessLog::StopWatching(CUdeviceptr block) {
  const std::scoped_lock lock(mutex_);
  if (const auto gone = host_blocks_.extract(block)) Unwatch(gone.mapped().bytes);
}

void AccessLog::ForgetContext(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  streams_.ForgetContext(context);
  for (auto block = host_blocks_.begin(); block != host_blocks_.end();) {
    const bool goes = block->second.context == context;
    if (goes) Unwatch(block->second.bytes);
    block = goes ? host_blocks_.erase(block) : std::next(block);
  }
}

ByteSet AccessLog::HostMemory() {
  const std::scoped_lock lock(mutex_);
  ByteSetBuilder bytes;
  for (const auto& entry : host_blocks_) bytes.Add(entry.second.bytes);
  return bytes.Take();
}

void AccessLog::ForgetStream(CUstream stream) {
  const std::scoped_lock lock(mutex_);
  streams_.ForgetStream(stream);
  ForgetNvtxStreamName(reinterpret_cast<std::uint64_t>(stream));
}

void AccessLog::ForgetEvent(CUevent event) {
  const std::scoped_lock lock(mutex_);
  calls_.ForgetEvent(event);
}

void AccessLog::NoteGap(Evidence kind, const std::string& reason) {
  std::vector<Gap>& gaps = run_.pass.gaps;
  if (std::none_of(gaps.begin(), gaps.end(), [&](const Gap& gap) { return gap.reason == reason; }))
    gaps.push_back({kind, reason});
}

void AccessLog::NoteGapOfOneUse(const std::string& reason) {
  NoteGap(Evidence::kAllWork, *gaps_of_one_use_.insert(reason).first);
}

void AccessLog::AddGapOfOneUse(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  NoteGapOfOneUse(reason);
}

void AccessLog::AddGap(Evidence kind, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  NoteGap(kind, reason);
}

}  // namespace gpuexpect::detail
