// Numbers the streams and the contexts of a process by first use. Thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "capture/cuda/cupti_api.h"

namespace gpuexpect::detail {

class StreamTable {
 public:
  struct Known {
    Index number = kNone;
    CUcontext context = nullptr;
    Stream stream;
  };

  // For any driver call that has succeeded. The driver cannot be asked for a stream's flags later,
  // since that would break a capture on it.
  void OnCall(CUpti_CallbackId id, const void* parameters, CUcontext current);

  // `handle` is as DriverCall has it. One that was not seen being made is of no known kind.
  Known Find(CUstream handle, CUcontext current);
  std::uint32_t NumberOf(CUcontext context);
  std::vector<std::uint32_t> LiveContexts();

  void ForgetStream(CUstream handle);
  void ForgetContext(CUcontext context);

 private:
  // A default stream is one for each context, or for each thread in it.
  using Key = std::tuple<CUstream, CUcontext, std::uint64_t>;

  std::uint32_t NumberWithLock(CUcontext context);

  std::mutex mutex_;
  std::map<Key, Known> streams_;
  Index stream_count_ = 0;
  std::map<CUcontext, std::uint32_t> contexts_;
  std::uint32_t context_count_ = 0;
};

}  // namespace gpuexpect::detail
