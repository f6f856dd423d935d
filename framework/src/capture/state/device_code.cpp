#include "capture/state/device_code.h"

#include <cupti_pcsampling.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "capture/cuda/driver.h"
#include "capture/host/debug_information.h"
#include "capture/state/allocations.h"
#include "code/cubin.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

struct SampledModule {
  std::string cubin;  // Empty without line tables, as in the large closed libraries.
  // By kernel and end offset: the start offset and the name.
  std::map<std::pair<std::string, std::uint64_t>, std::pair<std::uint64_t, std::string>>
      subroutines;
};

struct DeviceCode {
  std::mutex mutex;
  // By the hash of the symbol, since a library has thousands of kernels with very long names.
  std::unordered_map<std::size_t, KernelCode> kernels;
  std::map<std::uint64_t, std::shared_ptr<const SampledModule>> modules;  // By CRC.

  KernelCode& Kernel(std::string_view symbol) {
    return kernels[std::hash<std::string_view>()(symbol)];
  }
};

// Never destroyed: a recorded program's trace is made at exit.
DeviceCode& TheCode() {
  static auto* const kCode = new DeviceCode();
  return *kCode;
}

void KeepForSampling(std::string_view file, const Cubin& cubin) {
  CUpti_GetCubinCrcParams crc{CUpti_GetCubinCrcParamsSize, file.size(), file.data(), 0};
  if (cuptiGetCubinCrc(&crc) != CUPTI_SUCCESS) return;
  auto module = std::make_shared<SampledModule>();
  if (cubin.has_lines) module->cubin = file;
  for (const Subroutine& one : cubin.subroutines)
    module->subroutines[{std::string(one.kernel), one.offset + one.size}] = {one.offset,
                                                                             std::string(one.name)};
  const std::scoped_lock lock(TheCode().mutex);
  TheCode().modules[std::uint64_t{crc.cubinCrc}] = std::move(module);
}

void AddLine(const std::string& cubin, const std::string& symbol, std::uint64_t offset,
             CodePlace& place) {
  CUpti_GetSassToSourceCorrelationParams source{};
  source.size = CUpti_GetSassToSourceCorrelationParamsSize;
  source.cubin = cubin.data();
  source.cubinSize = cubin.size();
  source.functionName = symbol.c_str();
  source.pcOffset = offset;
  if (cuptiGetSassToSourceCorrelation(&source) != CUPTI_SUCCESS) return;
  if (source.fileName != nullptr && source.lineNumber > 0) {
    const std::filesystem::path folder = source.dirName != nullptr ? source.dirName : "";
    place.file = ShortPath((folder / source.fileName).c_str());
    place.line = static_cast<int>(source.lineNumber);
  }
  std::free(source.fileName);
  std::free(source.dirName);
}

}  // namespace

void AddModule(std::string_view cubin, bool for_sampling) {
  const Cubin contents = ReadCubin(cubin);
  if (for_sampling) KeepForSampling(cubin, contents);
  if (contents.has_managed_variables) NoteManagedVariable();
  const Name compiler(contents.compiler);
  const std::scoped_lock lock(TheCode().mutex);
  for (const std::string_view function : contents.functions) {
    KernelCode& code = TheCode().Kernel(function);
    code.compiler = compiler;
    code.debug_build = contents.debug_build;
  }
  for (const std::string_view function : contents.launchers)
    TheCode().Kernel(function).launches_work = true;
}

std::uint32_t LearnKernel(CUfunction kernel) {
  int bytes = 0;
  if (TheDriver().cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel) !=
      CUDA_SUCCESS) {
    // A launch also takes a CUkernel in place of a CUfunction.
    GPUEXPECT_DRIVER(cuKernelGetFunction, &kernel, reinterpret_cast<CUkernel>(kernel));
    GPUEXPECT_DRIVER(cuFuncGetAttribute, &bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel);
  }
  int carveout = 0;
  const char* symbol = nullptr;
  GPUEXPECT_DRIVER(cuFuncGetAttribute, &carveout,
                   CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, kernel);
  GPUEXPECT_DRIVER(cuFuncGetName, &symbol, kernel);
  const std::scoped_lock lock(TheCode().mutex);
  KernelCode& code = TheCode().Kernel(symbol);
  code.shared_carveout = carveout;
  return code.local_bytes.emplace(static_cast<std::uint32_t>(bytes));
}

KernelCode FindKernelCode(std::string_view symbol) {
  const std::scoped_lock lock(TheCode().mutex);
  return TheCode().Kernel(symbol);
}

CodePlace LineInCubin(const std::string& cubin, const std::string& symbol, std::uint64_t offset) {
  CodePlace place{symbol, "", 0};
  AddLine(cubin, symbol, offset, place);
  return place;
}

CodePlace PlaceInCode(std::uint64_t cubin_crc, const std::string& symbol, std::uint64_t offset) {
  CodePlace place{symbol, "", 0};
  std::unique_lock lock(TheCode().mutex);
  const std::shared_ptr<const SampledModule> module = TheCode().modules[cubin_crc];
  lock.unlock();
  if (!module) return place;

  const auto next = module->subroutines.upper_bound({symbol, offset});
  if (next != module->subroutines.end() && next->first.first == symbol &&
      next->second.first <= offset)
    place.function = next->second.second;
  // The compiler's own routines, such as 64-bit division, have no lines. CUPTI gives them that of
  // whatever code comes before.
  if (!module->cubin.empty() && !IsCompilerRoutine(place.function))
    AddLine(module->cubin, symbol, offset, place);
  return place;
}

}  // namespace gpuexpect::detail
