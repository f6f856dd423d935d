// Finds the host's accesses to pinned and managed memory that unsynchronised work uses.
//
// While there is such work, those pages are protected. A fault on a page that the work does not use
// opens it. On any other page the one instruction is looked at, and then run alone with the page
// open for its thread. Whether or not there is such work, a thread's first touch of a block is
// noted, since an order between two threads may not be there in another run. Thread-safe.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "capture/access/host/guarded_pages.h"
#include "capture/access/host/hooks.h"
#include "capture/access/host/page_owners.h"
#include "capture/host/call_stacks.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

struct HostAccess {
  AccessKind kind = AccessKind::kRead;
  ByteRange bytes;
  std::uint64_t doubtful_end = 0;  // It may have gone on up to here.
  RawStack stack;
};

class HostWatch {
 public:
  // Each is called on the thread that it is about, with no lock of this class's.
  struct Listener {
    std::function<void(const HostAccess&)> on_access;
    // From here on, the thread may touch those bytes unseen. Null stands for any.
    std::function<void(Unseen, const std::shared_ptr<const ByteSet>&, const RawStack&)> on_unseen;
    std::function<void(const std::string& reason)> on_gap;
    // As hooks.h has them.
    std::function<void(std::uintptr_t)> tell = [](std::uintptr_t /*token*/) {};
    std::function<void(std::uintptr_t)> hear = [](std::uintptr_t /*token*/) {};
  };
  // A kernel's bytes are known only once it has run, so a fault waits for that. The kernel may be
  // waiting for the host, though.
  static constexpr std::chrono::seconds kPatience{1};

  // Once in a process, and for good. Null if the library of hooks.h was not preloaded.
  static HostWatch* Start(Listener listener);

  // False if the CPU has no memory protection keys, so that a thread's first touch is not noted.
  [[nodiscard]] bool TellsThreadsApart() const { return owners_.keys() != 0; }

  // Returns whether this counts as the thread's first touch of the block's pages.
  bool AddMemory(ByteRange block);
  void RemoveMemory(ByteRange range);

  // Why the host's accesses to some block are no longer seen, if so.
  std::optional<std::string> WhyIncomplete();

  // A call has enqueued work. One Learn must follow for each of its `kernels`.
  void Expect(Index call, std::size_t kernels, const std::vector<Access>& known);
  void Learn(Index call, const std::vector<Access>& accesses);
  // The host has waited for those calls.
  void Finish(const std::vector<Index>& calls);

  // What the driver touches between these two is no access of the program's.
  void EnterDriver();
  void LeaveDriver();

 private:
  struct Pending {
    std::shared_ptr<const ByteSet> bytes;  // Null for any.
    bool writes = false;
    unsigned conflicts = 0;
    std::set<std::uint64_t> stacks;  // Of those that were reported.
  };
  struct Running {
    std::size_t kernels = 0;
    bool waited_for = false;
  };
  struct Thread;
  class Lock;

  explicit HostWatch(Listener listener) : listener_(std::move(listener)) {}

  static Thread& ThisThread();
  bool OnSignal(int number, const siginfo_t& information, ucontext_t& context);
  bool OnFault(std::uint64_t address, ucontext_t& context);
  void Step(std::uint64_t address, bool kernels_known, ucontext_t& context, Lock& lock);
  bool Lend(ByteRange buffer);
  void TakeBack(ByteRange buffer, std::uint64_t moved, bool written);
  void GiveUp(ByteRange buffer, const std::string& reason);
  void Tell(std::uintptr_t token);

  [[nodiscard]] KeySet KeysOfThisThread() const;
  void GrantThisThread() const;
  bool HasPagesIn(ByteRange range, Lock& lock);
  bool TakeParts(ByteRange range, void* pc, Lock& lock);
  void Keep(Index call, const std::vector<Access>& accesses);
  bool WaitForKernels(Lock& lock);
  bool TryToRelax(ByteRange pages, bool writes);
  void Judge(HostAccess access, bool kernels_known, void* pc, Lock& lock);
  bool SpendStep(Lock& lock);
  void TakeBackLoans(std::vector<ByteRange>& loans);

  const Listener listener_;
  std::mutex mutex_;
  std::condition_variable learned_;
  PageOwners owners_;
  GuardedPages pages_{owners_.loan_key()};
  std::map<Index, std::vector<Pending>> pending_;  // Only the calls that touch those pages.
  std::map<Index, Running> running_;
  std::size_t blind_steps_ = 0;
};

}  // namespace gpuexpect::detail
