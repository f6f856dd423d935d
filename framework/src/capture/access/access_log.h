// The pass of a run that looks for races, as it grows. Thread-safe, and it makes no CUDA call.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/access/call_bytes.h"
#include "capture/access/cuda_addresses.h"
#include "capture/access/host/host_watch.h"
#include "capture/access/patched_code.h"
#include "capture/access_capture.h"
#include "capture/calls/call_log.h"
#include "capture/calls/stream_table.h"
#include "trace/pending_work.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {

class AccessLog {
 public:
  // A position among all the work.
  using WorkNumber = std::size_t;

  // Which pages of a block of pinned or managed memory may be protected.
  enum class Pages : std::uint8_t {
    kAll,    // They are the driver's.
    kWhole,  // The rest of the first and the last may be the heap's, or a stack's.
    kNone,
  };

  AccessLog();

  struct Begun {
    Index call = kNone;
    StreamFacts stream;  // With no context, if the call names none.
  };
  // On the calling thread, as the call begins.
  Begun Begin(const std::string& name, const DriverCall& driver_call);
  // The host has waited for all work in that context, or with null in every one.
  void AddIdle(const std::string& name, CUcontext context);
  WorkNumber AddWork(Index call, Work work, std::shared_ptr<const PatchedKernel> kernel = nullptr);
  void AddKnown(WorkNumber work, std::vector<Touched> touched);
  void SetNode(WorkNumber work, Index node);
  void SetDestination(WorkNumber memset, MemoryKind kind);
  // AddCollected will be called for that kernel, after End.
  void Await(WorkNumber kernel);
  void End(Index at, Outcome outcome, bool captured, const std::vector<WorkNumber>& works);
  void AddCollected(WorkNumber number, std::vector<Touched> touched);

  // Its `since` is filled in.
  void AddBlock(Block block, CUcontext context, Pages pages);
  // The driver has taken those addresses, or given them up.
  void NoteAddresses(ByteRange range, bool are_cudas);
  // Before the call that frees it, or that destroys the context.
  void StopWatching(CUdeviceptr block);
  void ForgetContext(CUcontext context);
  // The host itself frees a block of a pool.
  void AddHostFree(const std::string& name, ByteSet bytes);
  // All the pinned and managed memory that there is.
  ByteSet HostMemory();

  void ForgetStream(CUstream stream);
  void ForgetEvent(CUevent event);
  void AddGap(Evidence kind, const std::string& reason);
  // Some work was not seen. That does not hold for a later stretch.
  void AddGapOfOneUse(const std::string& reason);

  [[nodiscard]] HostWatch* host_watch() const { return host_watch_; }

  // What there is so far.
  HeldRun SoFar();
  // In place of that, what is new since the last time. The device must be idle.
  HeldRun TakeStretch(NewGaps new_gaps);

 private:
  struct LoggedWork {
    Index call = kNone;
    Index node = kNone;
    std::optional<Op> op;
    std::shared_ptr<const PatchedKernel> kernel;
    std::vector<Access> accesses;
    std::vector<shadow::Site> sites;  // By access.
    bool awaited = false;
  };
  struct HostBlock {
    ByteRange bytes;
    CUcontext context = nullptr;
  };

  struct Excerpt;

  Excerpt CutStretch();
  void BeginStretch(NewGaps new_gaps);
  HeldRun Assemble(Excerpt excerpt);

  Index Add(const std::string& name, const RawStack& stack);
  void Finish(Index at, Outcome outcome, bool captured, const std::vector<WorkNumber>& works);
  std::uint32_t NumberOfThisThread();
  void AddThreadLink(Action action, Index link);
  void Tell(std::uintptr_t token);
  void Hear(std::uintptr_t token);
  void AddHostAccess(const std::string& name, const RawStack& stack, std::vector<Touched> touched);
  Call& NoteHostAccess(const std::string& name, const RawStack& stack,
                       std::vector<Touched> touched);
  void Append(LoggedWork& work, std::vector<Touched> touched);
  std::shared_ptr<const ByteSet> Shared(ByteSet bytes);
  void NoteGap(Evidence kind, const std::string& reason);
  void NoteGapOfOneUse(const std::string& reason);
  void CheckWatched(const std::vector<Access>& accesses);
  void Watch(ByteRange bytes, CUcontext context, Pages pages);
  void StartWatching(ByteRange bytes);
  void Unwatch(ByteRange bytes);
  [[nodiscard]] Nanos Now() const;

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  HostWatch* host_watch_ = nullptr;

  std::mutex mutex_;
  HeldRun run_;
  CallLog calls_{run_};
  StreamTable streams_{run_.pass.streams};
  PendingWork pending_{run_.pass};
  NameTable names_{&PlainCallName};
  std::uint32_t other_threads_ = 0;
  bool has_any_thread_ = false;
  // The links between threads that have only one end so far.
  std::map<std::uintptr_t, Index> told_;
  CudaAddresses addresses_;
  std::deque<LoggedWork> works_;
  std::unordered_multimap<std::uint64_t, std::shared_ptr<const ByteSet>> sets_;  // By hash.
  std::size_t runs_ = 0;                                                         // In all of those.
  std::map<CUdeviceptr, HostBlock> host_blocks_;
  // Host memory whose pages cannot be protected: where each part ends, and where it begins.
  std::map<std::uint64_t, std::uint64_t> unwatched_;

  // Of the stretch that is under way.
  Index first_call_ = 0;
  WorkNumber first_work_ = 0;
  std::size_t earlier_gaps_ = 0;
  std::vector<LoggedWork> lasting_touches_;  // By threads, from earlier stretches.
  std::set<std::string> gaps_of_one_use_;
};

}  // namespace gpuexpect::detail
