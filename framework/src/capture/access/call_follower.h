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
#include "capture/state/graphs.h"

namespace gpuexpect::detail {

class CallFollower {
 public:
  // Each is called on the thread that makes the CUDA call.
  void OnRuntimeCall(const Sanitizer_CallbackData& data);
  void OnDriverCall(CUpti_CallbackId id, const Sanitizer_CallbackData& data);
  void OnLaunch(const Sanitizer_LaunchData& launch);
  void OnAddresses(const Sanitizer_ResourceMemoryData& memory, bool are_cudas);
  void OnMemset(const Sanitizer_MemsetData& memset);
  void OnGraphNode(const Sanitizer_GraphNodeLaunchData& data);

  void OnContextDestroyed(CUcontext context);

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
    const char* name = nullptr;  // That of the runtime call around it, if there is one.
    DriverCall decoded;
    std::optional<StreamTable::Known> stream;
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
  struct Thread;

  static Thread& ThisThread();
  void Enter(OpenCall& open, CUpti_CallbackId id, const Sanitizer_CallbackData& data);
  void Leave(OpenCall& open, CUpti_CallbackId id, const Sanitizer_CallbackData& data,
             const std::vector<BlockChange>& changes);
  void OpenSlots(OpenCall& open, const PatchedKernel& first_kernel);
  void AddRestOfWork(OpenCall& open, CUpti_CallbackId id, const Sanitizer_CallbackData& data);
  void AddGraphWork(OpenCall& open, CUcontext context);
  void Log(OpenCall& open, CUcontext context);
  void ChangeBlocks(OpenCall& open, const std::vector<BlockChange>& changes, AccessLog::Pages pages,
                    CUcontext context, Index node);
  void AddIdle(const char* name, std::uint32_t context);
  void AddHostFunction(OpenCall& open, Index node);
  std::shared_ptr<Shadow> ShadowOf(CUcontext context);

  AccessLog log_;
  PatchedCode code_;
  StreamTable streams_;
  BoundMemory bound_;
  std::atomic<std::uint64_t> program_bytes_ = 0;

  std::mutex shadows_mutex_;
  CudaThread cuda_thread_;
  std::map<CUcontext, std::shared_ptr<Shadow>> shadows_;  // Null where none could be made.
  Device device_;
};

}  // namespace gpuexpect::detail
