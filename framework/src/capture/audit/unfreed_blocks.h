// The blocks of memory that audited code has allocated and not yet freed. Thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "capture/audit/sighting_log.h"
#include "capture/host/static_variables.h"
#include "capture/state/allocations.h"
#include "trace/sighting.h"

namespace gpuexpect::detail {

// A process has one, since a fixture's blocks outlive the tests that use it.
class UnfreedBlocks {
 public:
  struct Block {
    BlockChange block;
    CUcontext context = nullptr;
    std::shared_ptr<const CallSiteFrames> site;
    const CudaFunction* function = nullptr;
    bool is_captured = false;  // Then it exists only once its graph has been launched.
    ThreadIdentity thread = ThreadIdentity::OfThisThread();
  };

  static UnfreedBlocks& Get();

  void Add(Block block);
  // A graph has allocated the block at that address.
  void NoteLaunched(CUdeviceptr address);
  // Returns the number of the site that allocated it, or 0 if it is unknown or set aside.
  std::uint64_t NoteFreed(std::uint64_t block);
  void NoteDestroyed(CUcontext context);

  // The blocks so far are left alone until the number that this returns is taken up again.
  std::uint64_t SetAside();
  void TakeUp(std::uint64_t number);

  // These two are for the blocks that are not set aside, and forget them. One that a static
  // variable owns is kept for later calls, whichever test made it, and is no leak.
  std::vector<Sighting> TakeLeaks();
  void Forget();

 private:
  using ById = std::map<std::uint64_t, Block>;

  std::mutex mutex_;
  ById current_;
  std::map<std::uint64_t, ById> set_aside_;
  std::uint64_t times_set_aside_ = 0;
  std::uint64_t newest_ = 0;                               // Later blocks have greater ids.
  std::map<CUdeviceptr, std::uint64_t> newest_at_launch_;  // Of the last graph to allocate there.
};

}  // namespace gpuexpect::detail
