#include "capture/access/patched_code.h"

#include <gpuexpect/errors.h>

#include <array>
#include <utility>

#include "capture/access/tensor_tiles.h"
#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"
#include "code/cubin.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

constexpr std::array kPatches{
    std::pair(SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "OnAccess"),
    std::pair(SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "OnAsyncCopy"),
    std::pair(SANITIZER_INSTRUCTION_BULK_COPY_GLOBAL_TO_SHARED, "OnBulkLoad"),
    std::pair(SANITIZER_INSTRUCTION_BULK_COPY_SHARED_TO_GLOBAL, "OnBulkStore"),
    std::pair(SANITIZER_INSTRUCTION_BULK_REDUCTION_SHARED_TO_GLOBAL, "OnBulkReduction"),
    std::pair(SANITIZER_INSTRUCTION_DEVICE_SIDE_MALLOC, "OnHeapAllocation"),
    std::pair(SANITIZER_INSTRUCTION_DEVICE_ALIGNED_MALLOC, "OnHeapAllocation"),
#ifdef GPUEXPECT_SANITIZER_HAS_TENSOR_LOADS
    std::pair(SANITIZER_INSTRUCTION_TMA_LOAD, "OnTensorLoad"),
#endif
};

std::size_t HashOf(std::string_view symbol) { return std::hash<std::string_view>()(symbol); }

#ifdef GPUEXPECT_SANITIZER_HAS_TENSOR_LOADS
constexpr bool kPatchesTensorLoads = true;
#else
constexpr bool kPatchesTensorLoads = false;
#endif

std::multimap<std::size_t, Unseen> UnseenWorkIn(const Cubin& cubin) {
  std::multimap<std::size_t, Unseen> unseen;
  for (const MachineCode& code : cubin.code) {
    const TensorCopies copies = TensorCopiesIn(code.bytes);
    const std::size_t kernel = HashOf(code.is_kernel ? code.function : "");
    if (copies.stores) unseen.emplace(kernel, Unseen::kTensorStore);
    if (copies.loads && !kPatchesTensorLoads) unseen.emplace(kernel, Unseen::kTensorLoad);
  }
  for (const std::string_view function : cubin.launchers)
    unseen.emplace(HashOf(function), Unseen::kDeviceLaunch);
  return unseen;
}

}  // namespace

void PatchedModule::FindVariables(const std::function<void(const Block&)>& take) {
  std::call_once(variables_found, [&] {
    const OwnCalls own_calls;
    std::vector<ByteRange> ranges;
    for (const auto& [symbol, is_constant] : variables) {
      CUdeviceptr address = 0;
      std::size_t bytes = 0;
      // What cannot be found by name, the host cannot write either.
      if (TheDriver().cuModuleGetGlobal(&address, &bytes, handle, symbol.c_str()) != CUDA_SUCCESS)
        continue;
      if (is_constant) ranges.push_back({address, address + bytes});
      const bool managed = DescribeMemory(address).kind == MemoryKind::kManaged;
      take({kNone, managed ? MemoryKind::kManaged : MemoryKind::kDevice, address, bytes, 0,
            Name(Demangle(symbol))});
    }
    constants = SetOf(std::move(ranges));
  });
}

void PatchedCode::Patch(CUcontext context, CUmodule module) {
  const OwnCalls own_calls;
  const std::scoped_lock lock(patching_mutex_);
  if (contexts_with_patches_.count(context) == 0)
    GPUEXPECT_SANITIZER(sanitizerAddPatches, PatchesImage(), context);
  contexts_with_patches_.insert(context);
  for (const auto& [instruction, patch] : kPatches)
    GPUEXPECT_SANITIZER(sanitizerPatchInstructions, instruction, module, patch);
  GPUEXPECT_SANITIZER(sanitizerPatchModule, module);
}

void PatchedCode::OnModuleLoaded(const Sanitizer_ResourceModuleData& data) {
  const std::string_view file(data.pCubin, data.pCubin != nullptr ? data.cubinSize : 0);
  const Cubin cubin = ReadCubin(file);
  Loaded loaded;
  PatchedModule& module = *loaded.module;
  module.handle = data.module;
  if (cubin.has_lines) {
    module.cubin = file;
    has_lines_ = true;
  }
  module.unseen = UnseenWorkIn(cubin);
  for (const auto& [name, is_constant] : cubin.variables)
    module.variables.emplace_back(name, is_constant);
  try {
    Patch(data.context, data.module);
    module.patched = !cubin.code.empty();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its kernels count as unseen.
  }
  const std::scoped_lock lock(mutex_);
  modules_[data.module] = std::move(loaded);
}

void PatchedCode::OnModuleUnloading(CUmodule module) {
  const std::scoped_lock lock(mutex_);
  modules_.erase(module);
}

void PatchedCode::OnContextDestroyed(CUcontext context) {
  const std::scoped_lock lock(patching_mutex_);
  contexts_with_patches_.erase(context);
}

std::shared_ptr<const PatchedKernel> PatchedCode::KernelOf(const Sanitizer_LaunchData& launch) {
  std::unique_lock lock(mutex_);
  Loaded& loaded = modules_[launch.module];
  if (const auto& known = loaded.kernels[launch.function]) return known;
  const auto kernel = std::make_shared<PatchedKernel>();
  kernel->module = loaded.module;
  lock.unlock();

  kernel->symbol = launch.functionName != nullptr ? launch.functionName : "";
  kernel->name = Name(Demangle(kernel->symbol));
  if (!kernel->module->patched) kernel->unseen.push_back(Unseen::kNotPatched);
  for (const std::size_t hash : {HashOf(kernel->symbol), HashOf("")}) {
    const auto [first, last] = kernel->module->unseen.equal_range(hash);
    for (auto entry = first; entry != last; ++entry) kernel->unseen.push_back(entry->second);
  }
  std::uint64_t pc = 0;
  std::uint64_t size = 0;
  if (!kernel->module->cubin.empty() &&
      TheSanitizer().sanitizerGetFunctionPcAndSize(launch.module, kernel->symbol.c_str(), &pc,
                                                   &size) == SANITIZER_SUCCESS)
    kernel->code = {pc, pc + size};
  lock.lock();
  return modules_[launch.module].kernels[launch.function] = kernel;
}

}  // namespace gpuexpect::detail
