#pragma once

#include <cuda.h>

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

struct StreamFacts {
  StreamKind kind = StreamKind::kUnknown;
  CUcontext context = nullptr;
  int priority = 0;
};

// Nothing for a stream that the program has created. `current` is the calling thread's context.
std::optional<StreamFacts> FactsOfDefaultStream(CUstream handle, CUcontext current);

// Numbers the streams and the contexts of a pass by first use. A handle is as DriverCall has it,
// and `current` says whose default stream it is. Not thread-safe.
class StreamTable {
 public:
  // A default stream is one for each context, or for each thread in it.
  using Key = std::tuple<CUstream, CUcontext, std::uint64_t>;
  static Key KeyOf(CUstream handle, CUcontext current);

  // It adds to `streams`, which must outlive it.
  explicit StreamTable(std::vector<Stream>& streams) : streams_(streams) {}

  // kNone if it has no number yet.
  [[nodiscard]] Index Find(CUstream handle, CUcontext current) const;
  Index Add(CUstream handle, CUcontext current, const StreamFacts& facts);
  [[nodiscard]] CUcontext ContextOf(Index stream) const { return contexts_of_streams_[stream]; }

  std::uint32_t NumberOf(CUcontext context);
  [[nodiscard]] std::vector<std::uint32_t> LiveContexts() const;

  // CUDA may hand their handles out again.
  void ForgetStream(CUstream handle);
  void ForgetContext(CUcontext context);
  // Gives the streams that still exist the NVTX names that they have now.
  void NameStreams();

 private:
  void NameStream(Index stream);

  std::vector<Stream>& streams_;
  std::vector<CUcontext> contexts_of_streams_;
  std::map<Key, Index> live_streams_;
  std::map<CUcontext, std::uint32_t> live_contexts_;
  std::uint32_t context_count_ = 0;
};

}  // namespace gpuexpect::detail
