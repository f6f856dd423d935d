// Follows a program's calls and launches through the Sanitizer API's callbacks. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "capture/access/access_log.h"
#include "capture/access/bound_memory.h"
#include "capture/access/shadow.h"
#include "capture/calls/call_tracker.h"
#include "capture/state/graphs.h"

namespace gpuexpect::detail {

class CallFollower : public CallTracker {
 public:
  // Each is called on the thread that makes the CUDA call.
  void OnLaunch(const Sanitizer_LaunchData& launch);
  void OnAddresses(const Sanitizer_ResourceMemoryData& memory, bool are_cudas);
  void OnMemset(const Sanitizer_MemsetData& memset);
  void OnGraphNode(const Sanitizer_GraphNodeLaunchData& data);

  void OnContextDestroyed(CUcontext context) override;

  void NoteDeviceIdle();
  void WaitUntilCollected();

  AccessLog& log() { return log_; }
  PatchedCode& code() { return code_; }
  // That of the first launch. Without one, the driver is not asked.
  Device device();

 private:
  struct LaunchedNode {
    NodeLook look;
    Index node = kNone;
    AccessLog::WorkNumber work = 0;  // Of a kernel or a memset.
  };
  // The driver call that a thread is in.
  struct OpenCall {
    Name name;  // That of the runtime call around it, if there is one.
    DriverCall decoded;
    StreamFacts stream;  // With no context, if it names none.
    Index logged = kNone;
    std::shared_ptr<Shadow> shadow;
    std::shared_ptr<const GraphTopology> graph;
    std::vector<AccessLog::WorkNumber> works;
    bool has_had_kernel = false;
    std::optional<Shadow::Slots> slots;
    const void* user_data = nullptr;  // For all its kernels.
    bool shares_slots = false;        // It is not known which kernel made which access.
    std::vector<LaunchedNode> nodes;
    // Of the kernels whose modules have variables.
    std::vector<std::pair<AccessLog::WorkNumber, std::shared_ptr<PatchedModule>>> modules;
  };

  void OnDriverCallBegins(const CudaFunction& call, const DriverCall& driver) override;
  void OnDriverCallEnds(const CudaFunction& call, const DriverCall& driver, Outcome outcome,
                        const std::vector<BlockChange>& memory) override;

  void AddGapsOf(const OpenCall& open, const std::vector<BlockChange>& changes);
  void OpenSlots(OpenCall& open, const PatchedKernel& first_kernel);
  void AddRestOfWork(OpenCall& open);
  void AddGraphWork(OpenCall& open);
  void Log(OpenCall& open);
  void ChangeBlocks(OpenCall& open, const std::vector<BlockChange>& changes, AccessLog::Pages pages,
                    Index node);
  void AddHostFunction(OpenCall& open, Index node);
  std::shared_ptr<Shadow> ShadowOf(CUcontext context);

  AccessLog log_;
  PatchedCode code_;
  BoundMemory bound_;
  std::atomic<std::uint64_t> program_bytes_ = 0;

  std::mutex shadows_mutex_;
  CudaThread cuda_thread_;
  std::map<CUcontext, std::shared_ptr<Shadow>> shadows_;  // Null where none could be made.
  Device device_;
};

}  // namespace gpuexpect::detail
