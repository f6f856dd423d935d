// CUPTI's activity records as owned values. Times are absolute, and records are in no order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/cuda/cupti_api.h"
#include "trace/symbols.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

struct GpuRecord {
  Op op;  // Without its call and stream.
  std::uint32_t correlation = 0;
  StreamId stream;
  std::uint64_t graph_node = 0;  // CUPTI's ids, or 0.
  std::uint32_t graph = 0;
  // For kernels.
  Name symbol{};
  std::uint32_t device = 0;
  CUfunction node_kernel = nullptr;  // In a graph, if it is known.
};

struct ApiRecord {
  Call call;
  std::uint32_t correlation = 0;
};

// Time the driver spent on something other than the call's own job.
struct Overhead {
  bool queue_full = false;  // Otherwise it was loading code.
  Nanos start = 0;
  Nanos end = 0;
  std::uint32_t correlation = 0;  // Of the call, if CUPTI knows it.
};

// Of managed memory.
struct PageEvent {
  std::uint64_t address = 0;
  std::uint64_t gpu_faults = 0;
  std::uint64_t migrated_bytes = 0;
};

struct Activity {
  std::vector<GpuRecord> gpu;
  std::vector<ApiRecord> api;
  std::vector<Overhead> overheads;
  std::vector<PageEvent> pages;
  std::size_t lost = 0;                   // Dropped or unreadable.
  std::vector<std::uint32_t> unmeasured;  // The correlation ids of work without usable timestamps.
};

class ActivityDecoder {
 public:
  void Add(const CUpti_Activity& record, Activity& activity);

 private:
  void AddApi(const CUpti_Activity& record, Activity& activity);
  void AddKernel(const KernelRecord& record, Activity& activity);

  // The symbol and the demangled name, by CUPTI's one copy of the symbol.
  std::unordered_map<const char*, std::pair<Name, Name>> kernel_names_;
  std::unordered_map<std::uint64_t, Name> call_names_;  // By domain and callback id.
};

// cudaError_t and CUresult agree on the values that matter here.
Outcome OutcomeOf(std::uint32_t result);

// Call once, before anything is traced.
void RegisterActivityBuffers();

// For a process that is not expected to trace. CUPTI otherwise prepares three buffers for each new
// context, at about 3 ms each. It allocates more inside a launch if they are needed.
void PreallocateOneActivityBuffer();

// Traces the given kinds while it lives. One may exist at a time.
class ActivityTracing {
 public:
  explicit ActivityTracing(const std::vector<CUpti_ActivityKind>& kinds);
  ~ActivityTracing();
  ActivityTracing(const ActivityTracing&) = delete;
  ActivityTracing& operator=(const ActivityTracing&) = delete;

  // The records since the last time, while tracing goes on. It leaves those that share a buffer
  // with unfinished work for later.
  Activity TakeFinished();
  // The same, with the buffers in which another thread's call has an unfinished record.
  Activity TakeAll();

  // Stops tracing. The device must be idle, or unfinished work counts as lost.
  Activity Finish();

 private:
  void Stop() noexcept;

  std::vector<CUpti_ActivityKind> enabled_;
};

// Kernels, without serialising them, copies, memsets and API calls. Without the calls' records,
// some copies come with the correlation id of an earlier call.
std::vector<CUpti_ActivityKind> CallsAndGpuWork();
// While it is traced, the runtime asks the driver for each launched kernel's name. A record of that
// would add a fifth to the launch. Call this after enabling the driver's records.
void LeaveOutNameLookups();
// For a recording whose calls come from the callbacks, in which only a correlation id counts.
void LeaveOutTrivialCalls();

}  // namespace gpuexpect::detail
