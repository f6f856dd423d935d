#include "capture/access/host/host_watch.h"

#include <dlfcn.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "capture/access/host/host_stack.h"
#include "capture/access/host/instruction.h"
#include "capture/access/lasting_thread_local.h"
#include "capture/access/own_allocations.h"

namespace gpuexpect::detail {
namespace {

constexpr greg_t kTrapFlag = 0x100;
constexpr greg_t kFaultWasAWrite = 2;

// One fault opens no more than this, since the next launch has to shut it again.
constexpr std::uint64_t kWindowBytes = 2 << 20;
// Then the host may touch that work's bytes freely, or a large copy would take minutes.
constexpr unsigned kMostConflicts = 256;
// Of the accesses that cannot be held against any work as they happen.
constexpr std::size_t kMostBlindSteps = 1 << 17;

HostWatch* the_watch = nullptr;
// So that a system call on any other buffer takes no lock.
std::atomic<std::uint64_t> lowest_address = ~std::uint64_t{0};
std::atomic<std::uint64_t> highest_address = 0;

std::uint64_t AddressOf(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

std::uint8_t* InstructionOf(const ucontext_t& context) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::uint8_t*>(context.uc_mcontext.gregs[REG_RIP]);
}

bool Overlaps(const std::shared_ptr<const ByteSet>& set, ByteRange range) {
  const std::optional<ByteRange> next = set ? FirstFrom(*set, range.begin) : range;
  return next && next->begin < range.end;
}

}  // namespace

struct HostWatch::Thread {
  bool has_lock = false;  // A signal handler of the program's may call write() at any time.
  int driver_depth = 0;
  std::optional<ThreadKind> kind;
  PageOwners::Rights rights;
  int lent_buffers = 0;
  std::vector<ByteRange> lent_to_driver;
  std::vector<ByteRange> lent_for_step;
  std::pair<void*, std::uint64_t> last_blind_access;
  std::size_t retried_after = 0;
};

class HostWatch::Lock : public std::unique_lock<std::mutex> {
 public:
  explicit Lock(std::mutex& mutex) : unique_lock((ThisThread().has_lock = true, mutex)) {}
  ~Lock() {
    if (owns_lock()) unlock();
    ThisThread().has_lock = false;
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  OwnAllocations own_allocations_;
};

HostWatch::Thread& HostWatch::ThisThread() { return LastingThreadLocal<Thread>(); }

HostWatch* HostWatch::Start(Listener listener) {
  const auto set_hooks = reinterpret_cast<decltype(&gpuexpect_set_host_hooks)>(
      dlsym(RTLD_DEFAULT, "gpuexpect_set_host_hooks"));
  if (set_hooks == nullptr) return nullptr;
  PrepareHostStacks();
  the_watch = new HostWatch(std::move(listener));
  static constexpr HostHooks kHooks{
      [](int number, siginfo_t* information, void* context) {
        return the_watch->OnSignal(number, *information, *static_cast<ucontext_t*>(context));
      },
      [](std::uintptr_t buffer, std::size_t bytes) {
        return the_watch->Lend({buffer, buffer + bytes});
      },
      [](std::uintptr_t buffer, std::size_t bytes, std::size_t moved, bool written) {
        the_watch->TakeBack({buffer, buffer + bytes}, moved, written);
      },
      [](std::uintptr_t buffer, std::size_t bytes, const char* function) {
        the_watch->GiveUp({buffer, buffer + bytes},
                          std::string("that was given to ") + function +
                              ". Give it other memory, or use read and write");
      },
      [] { the_watch->pages_.OpenInForkedChild(); },
      [](std::uintptr_t token) { the_watch->Tell(token); },
      [](std::uintptr_t token) {
        the_watch->GrantThisThread();  // A new thread has a copy of its parent's keys.
        the_watch->listener_.hear(token);
      }};
  set_hooks(&kHooks);
  // LeakSanitizer reads all of the heap last of all, and some of that may still be registered.
  static const pid_t kWatchedProcess = getpid();
  std::atexit([] {
    if (getpid() == kWatchedProcess) the_watch->GiveUp({0, ~std::uint64_t{0}}, "after exit began");
  });
  return the_watch;
}

bool HostWatch::AddMemory(ByteRange block) {
  const Lock lock(mutex_);
  const ByteRange pages = GuardedPages::PagesOf(block);
  lowest_address = std::min(lowest_address.load(), pages.begin);
  highest_address = std::max(highest_address.load(), pages.end);
  // So that even a system call that is not seen can use it.
  PageOwners::Rights& rights = ThisThread().rights;
  pages_.Add(block, owners_.KeyFor(rights));
  GrantThisThread();
  return rights.own != kKeepKey;
}

void HostWatch::RemoveMemory(ByteRange range) {
  const Lock lock(mutex_);
  pages_.Remove(range);
}

void HostWatch::GiveUp(ByteRange buffer, const std::string& reason) {
  if (buffer.begin >= buffer.end || ThisThread().has_lock) return;
  const Lock lock(mutex_);
  pages_.GiveUp(buffer, reason);
}

std::optional<std::string> HostWatch::WhyIncomplete() {
  const Lock lock(mutex_);
  const std::optional<std::string>& reason = pages_.why_given_up();
  if (!reason) return std::nullopt;
  return "the host's accesses were not seen in pinned or managed memory " + *reason;
}

void HostWatch::Keep(Index call, const std::vector<Access>& accesses) {
  for (const Access& access : accesses) {
    if (access.bytes ? pages_.HasAnyOf(*access.bytes) : !pages_.empty())
      pending_[call].push_back({access.bytes, access.kind != AccessKind::kRead, 0, {}});
  }
}

void HostWatch::Expect(Index call, std::size_t kernels, const std::vector<Access>& known) {
  const Lock lock(mutex_);
  Keep(call, known);
  if (kernels > 0) running_[call] = {kernels};
  if (kernels > 0 || pending_.count(call) != 0) pages_.Shut();
}

void HostWatch::Learn(Index call, const std::vector<Access>& accesses) {
  const Lock lock(mutex_);
  const auto running = running_.find(call);
  if (running == running_.end()) return;
  Keep(call, accesses);
  if (--running->second.kernels > 0) return;
  running_.erase(running);
  // Another thread's fault may have opened its pages meanwhile.
  if (pending_.count(call) != 0) pages_.Shut();
  learned_.notify_all();
}

void HostWatch::Finish(const std::vector<Index>& calls) {
  const Lock lock(mutex_);
  for (const Index call : calls) {
    pending_.erase(call);
    running_.erase(call);
  }
  if (pending_.empty() && running_.empty()) pages_.Open();
  learned_.notify_all();
}

KeySet HostWatch::KeysOfThisThread() const {
  const Thread& thread = ThisThread();
  if (thread.driver_depth > 0) return owners_.keys();
  const bool borrows = thread.lent_buffers > 0 || !thread.lent_for_step.empty();
  return owners_.KeysOf(thread.rights) | (borrows ? SetOfKey(owners_.loan_key()) : 0);
}

void HostWatch::GrantThisThread() const { GrantKeys(owners_.keys(), KeysOfThisThread()); }

// The thread's next touch then counts as a first one, which the other thread has not heard of.
void HostWatch::Tell(std::uintptr_t token) {
  Thread& thread = ThisThread();
  if (thread.driver_depth > 0) return;  // The other thread is the driver's.
  {
    const Lock lock(mutex_);
    owners_.LetGo(thread.rights, pages_);
  }
  GrantThisThread();
  listener_.tell(token);
}

// If so, the thread's kind is known afterwards. That takes the dynamic loader's lock and not ours.
bool HostWatch::HasPagesIn(ByteRange range, Lock& lock) {
  if (pages_.PartsIn(range).empty()) return false;
  if (ThisThread().kind) return true;
  lock.unlock();
  ThisThread().kind = KindOfThisThread();
  lock.lock();
  return true;
}

// Returns whether the thread lacked any, and then lets go of the lock for a while.
bool HostWatch::TakeParts(ByteRange range, void* pc, Lock& lock) {
  Thread& thread = ThisThread();
  std::vector<ByteRange> taken;
  for (const GuardedPages::Part& part : pages_.PartsIn(range)) {
    if (thread.driver_depth > 0 || owners_.Has(thread.rights, part)) continue;
    taken.push_back(part.pages);
    // An OpenMP worker never ends, so it would keep its key for good.
    if (thread.kind == ThreadKind::kProgram) {
      owners_.Take(thread.rights, part, pages_);
    } else {
      thread.rights.has_all = true;
    }
  }
  if (taken.empty() || thread.kind == ThreadKind::kDriver) return !taken.empty();
  lock.unlock();
  listener_.on_unseen(
      thread.kind == ThreadKind::kOpenMpWorker ? Unseen::kOpenMpWorker : Unseen::kOtherThread,
      thread.rights.has_all ? nullptr : std::make_shared<const ByteSet>(SetOf(taken)),
      StackFrom(pc));
  lock.lock();
  return true;
}

void HostWatch::EnterDriver() {
  ++ThisThread().driver_depth;
  GrantThisThread();
}

void HostWatch::LeaveDriver() {
  Thread& thread = ThisThread();
  if (--thread.driver_depth == 0 && !thread.lent_to_driver.empty())
    TakeBackLoans(thread.lent_to_driver);
  GrantThisThread();
}

void HostWatch::TakeBackLoans(std::vector<ByteRange>& loans) {
  const Lock lock(mutex_);
  for (const ByteRange pages : loans) pages_.TakeBack(pages);
  loans = {};
}

// Returns whether all that were enqueued before are known by now.
bool HostWatch::WaitForKernels(Lock& lock) {
  if (running_.empty()) return true;
  const Index last = running_.rbegin()->first;
  const auto all_known = [&] { return running_.empty() || running_.begin()->first > last; };
  // A long queue is no reason to give up, as long as it moves.
  while (!all_known() && !running_.begin()->second.waited_for) {
    const Index oldest = running_.begin()->first;
    if (!learned_.wait_for(lock, kPatience, [&] { return running_.count(oldest) == 0; }))
      running_[oldest].waited_for = true;
  }
  return all_known();
}

// From the first of the pages on, as far as no pending work is in the way.
bool HostWatch::TryToRelax(ByteRange pages, bool writes) {
  if (pages_.IsLent(pages.begin)) return false;
  ByteRange unused = pages;
  ByteRange unwritten = pages;
  for (const auto& [call, accesses] : pending_) {
    for (const Pending& access : accesses) {
      const auto next = access.bytes ? FirstFrom(*access.bytes, pages.begin) : pages;
      if (!next || access.conflicts >= kMostConflicts) continue;
      const std::uint64_t page = GuardedPages::PagesOf(*next).begin;
      unused.end = std::min(unused.end, page);
      if (access.writes) unwritten.end = std::min(unwritten.end, page);
    }
  }
  if (unused.begin < unused.end) {
    pages_.Relax(unused, GuardedPages::Allow::kAnything);
  } else if (!writes && unwritten.begin < unwritten.end) {
    pages_.Relax(unwritten, GuardedPages::Allow::kReading);
  } else {
    return false;
  }
  return true;
}

// Returns false, and has let go of the lock, the first time that there are too many.
bool HostWatch::SpendStep(Lock& lock) {
  if (++blind_steps_ != kMostBlindSteps) return true;
  lock.unlock();
  listener_.on_gap(
      "not every access of the host's was followed, because there were too many in host functions "
      "or beside a kernel that did not end");
  return false;
}

// May let go of the lock.
void HostWatch::Judge(HostAccess access, bool kernels_known, void* pc, Lock& lock) {
  const ByteRange reach{access.bytes.begin, std::max(access.bytes.end, access.doubtful_end)};
  std::optional<RawStack> stack;
  std::vector<std::shared_ptr<const ByteSet>> given_up;
  bool is_news = false;
  bool rest_matters = !kernels_known;
  for (auto& [call, accesses] : pending_) {
    for (Pending& pending : accesses) {
      if ((!pending.writes && access.kind == AccessKind::kRead) || !Overlaps(pending.bytes, reach))
        continue;
      if (!stack) stack = StackFrom(pc);
      const bool certain = Overlaps(pending.bytes, access.bytes);
      rest_matters |= !certain;
      if (certain && ++pending.conflicts == kMostConflicts) given_up.push_back(pending.bytes);
      is_news |= pending.stacks.insert(stack->Hash() + (certain ? 1 : 0)).second;
    }
  }
  const std::pair place(pc, access.bytes.begin);
  if (!kernels_known &&
      (std::exchange(ThisThread().last_blind_access, place) != place || pc == nullptr)) {
    if (!SpendStep(lock)) return;
    is_news = true;
  }
  if (!is_news && given_up.empty()) return;
  lock.unlock();
  if (!rest_matters) access.doubtful_end = 0;
  access.stack = stack ? std::move(*stack) : StackFrom(pc);
  if (is_news) listener_.on_access(access);
  for (const auto& bytes : given_up)
    listener_.on_unseen(Unseen::kManyConflicts, bytes, access.stack);
}

// The fault comes from the program's own use of that memory, and never from inside malloc or the
// like. So this may do what a signal handler usually must not.
bool HostWatch::OnFault(std::uint64_t address, ucontext_t& context) {
  Thread& thread = ThisThread();
  const greg_t* registers = context.uc_mcontext.gregs;
  const ByteRange page = GuardedPages::PagesOf({address, address + 1});
  Lock lock(mutex_);
  // Another thread has just opened the page, or else the program has protected it itself.
  const auto is_worth_retrying = [&] {
    return std::exchange(thread.retried_after, pages_.openings()) != pages_.openings();
  };
  if (!HasPagesIn(page, lock)) return is_worth_retrying();
  const bool took = TakeParts(page, InstructionOf(context), lock);
  const std::vector<GuardedPages::Part> parts = pages_.PartsIn(page);
  // A signal handler of the program's starts with no keys, too.
  if (GrantKeys(owners_.keys(), KeysOfThisThread(), context) || took || parts.empty()) return true;
  if (!pages_.shut()) return is_worth_retrying();
  const ByteRange window{page.begin, std::min(parts[0].pages.end, page.begin + kWindowBytes)};
  if (thread.driver_depth > 0) {
    pages_.Lend(thread.lent_to_driver.emplace_back(window));
    return true;
  }
  // The kernels after a host function cannot run before it has returned.
  const bool in_host_function = thread.kind == ThreadKind::kDriver;
  const bool kernels_known = in_host_function ? running_.empty() : WaitForKernels(lock);
  if (kernels_known && TryToRelax(window, (registers[REG_ERR] & kFaultWasAWrite) != 0)) return true;
  if ((in_host_function || !kernels_known) && blind_steps_ >= kMostBlindSteps &&
      !pages_.IsLent(address)) {
    pages_.Relax(window, GuardedPages::Allow::kAnything);
    return true;
  }
  Step(address, kernels_known, context, lock);
  return true;
}

// Lets the instruction run alone, with the page open. May let go of the lock.
void HostWatch::Step(std::uint64_t address, bool kernels_known, ucontext_t& context, Lock& lock) {
  Thread& thread = ThisThread();
  greg_t* registers = context.uc_mcontext.gregs;
  const ByteRange page = GuardedPages::PagesOf({address, address + 1});
  pages_.Lend(thread.lent_for_step.emplace_back(page));
  GrantKeys(owners_.keys(), KeysOfThisThread(), context);
  registers[REG_EFL] |= kTrapFlag;
  if (thread.kind == ThreadKind::kDriver) {
    SpendStep(lock);
    return;
  }
  const std::optional<unsigned> bytes = BytesTouchedBy(InstructionOf(context));
  // One that began on the page before faults at this one's first byte, and so ends sooner.
  const unsigned certain = address == page.begin ? 1 : bytes.value_or(1);
  Judge({(registers[REG_ERR] & kFaultWasAWrite) != 0 ? AccessKind::kWrite : AccessKind::kRead,
         {address, address + certain},
         address + bytes.value_or(kWidestAccess),
         {}},
        kernels_known, InstructionOf(context), lock);
}

bool HostWatch::OnSignal(int number, const siginfo_t& information, ucontext_t& context) {
  Thread& thread = ThisThread();
  if (thread.has_lock || information.si_code <= 0) return false;
  if (number == SIGSEGV) {
    return (information.si_code == SEGV_ACCERR || information.si_code == SEGV_PKUERR) &&
           OnFault(AddressOf(information.si_addr), context);
  }
  if (thread.lent_for_step.empty()) return false;
  context.uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
  TakeBackLoans(thread.lent_for_step);
  GrantKeys(owners_.keys(), KeysOfThisThread(), context);
  return true;
}

bool HostWatch::Lend(ByteRange buffer) {
  Thread& thread = ThisThread();
  if (buffer.end <= lowest_address || buffer.begin >= highest_address ||
      buffer.begin >= buffer.end || thread.has_lock)
    return false;
  Lock lock(mutex_);
  if (!HasPagesIn(buffer, lock)) return false;
  TakeParts(buffer, nullptr, lock);
  pages_.Lend(GuardedPages::PagesOf(buffer));
  ++thread.lent_buffers;
  GrantThisThread();
  return true;
}

void HostWatch::TakeBack(ByteRange buffer, std::uint64_t moved, bool written) {
  Thread& thread = ThisThread();
  Lock lock(mutex_);
  pages_.TakeBack(GuardedPages::PagesOf(buffer));
  --thread.lent_buffers;
  GrantThisThread();
  if (moved == 0 || thread.driver_depth > 0 || thread.kind == ThreadKind::kDriver) return;
  const bool kernels_known = WaitForKernels(lock);
  Judge({written ? AccessKind::kWrite : AccessKind::kRead,
         {buffer.begin, buffer.begin + moved},
         0,
         {}},
        kernels_known, nullptr, lock);
}

}  // namespace gpuexpect::detail
