// Patches each module as it loads, and knows what its kernels do that no patch sees. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "capture/access/sanitizer.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

struct PatchedModule {
  CUmodule handle = nullptr;
  bool patched = false;
  std::string cubin;  // Empty without line information.
  // By the hash of a kernel's symbol. The hash of "" stands for all of them.
  std::multimap<std::size_t, Unseen> unseen;
  std::vector<std::pair<std::string, bool>> variables;  // Each symbol, and whether it is constant.
  std::once_flag variables_found;
  ByteSet constants;

  // Not for use inside the driver. The first call sets `constants`, and gives `take` each variable.
  void FindVariables(const std::function<void(const Block&)>& take);
};

struct PatchedKernel {
  std::shared_ptr<PatchedModule> module;
  std::string symbol;
  Name name;
  std::vector<Unseen> unseen;  // It may touch any byte in each of these ways.
  ByteRange code;              // Empty without line information.
};

class PatchedCode {
 public:
  void OnModuleLoaded(const Sanitizer_ResourceModuleData& data);
  void OnModuleUnloading(CUmodule module);
  void OnContextDestroyed(CUcontext context);

  std::shared_ptr<const PatchedKernel> KernelOf(const Sanitizer_LaunchData& launch);
  // Whether any module so far has had line information.
  [[nodiscard]] bool has_lines() const { return has_lines_; }

 private:
  struct Loaded {
    std::shared_ptr<PatchedModule> module = std::make_shared<PatchedModule>();
    std::unordered_map<CUfunction, std::shared_ptr<const PatchedKernel>> kernels;
  };

  void Patch(CUcontext context, CUmodule module);

  std::atomic<bool> has_lines_ = false;
  std::mutex patching_mutex_;
  std::set<CUcontext> contexts_with_patches_;
  std::mutex mutex_;
  std::unordered_map<CUmodule, Loaded> modules_;
};

}  // namespace gpuexpect::detail
