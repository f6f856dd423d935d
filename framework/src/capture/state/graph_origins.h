// The calls that made a graph, as they were seen, and how they become part of a trace. This header
// needs no CUDA Toolkit.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "capture/host/call_stacks.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// A place in the program that enqueued work during a stream capture. There is one of each, which is
// never destroyed. Thread-safe.
class CaptureSite {
 public:
  // `driver_call` is one of a few names that last.
  static const CaptureSite& Of(const Name& driver_call, RawStack stack);

  // Only a name and a stack. The first time is slow, so not for use inside a callback.
  [[nodiscard]] const Call& call() const;

 private:
  RawStack raw_;
  mutable std::once_flag read_;
  mutable Call call_;
};

struct SeenEscape {
  const CaptureSite* site = nullptr;
  const CaptureSite* native_site = nullptr;  // The same, unless that one has Python's frames.
  std::string symbol;                        // Of a kernel.

  bool operator==(const SeenEscape& other) const {
    return site == other.site && native_site == other.native_site && symbol == other.symbol;
  }
};

struct GraphOrigins {
  std::map<Index, const CaptureSite*> sites;  // By node.
  std::vector<SeenEscape> escapes;

  // Reads debug information, so not for use inside a callback.
  void AddTo(Graph& graph) const;
};

// Whether a library made the call to set itself up. It does that only once in a process, so whether
// it falls into a capture depends on what ran before.
bool IsLibrarySetUp(const Call& call);

}  // namespace gpuexpect::detail
