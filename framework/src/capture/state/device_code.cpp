#include "capture/state/device_code.h"

#include <cupti_pcsampling.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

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

// The kernels of one name. CUPTI does not say which module a function is from. Unless the program
// loaded that itself, as Triton does, the two are matched by their number of registers.
struct Namesakes {
  struct InModule {
    std::uint64_t module = 0;  // Numbered from 1, as they load.
    std::uint64_t code = 0;    // Its hash.
    std::uint32_t registers = 0;
    Name compiler;
    bool debug_build = false;
    bool launches_work = false;
  };
  struct Loaded {
    std::uint32_t registers = 0;
    std::uint32_t local_bytes = 0;
    int shared_carveout = -1;
    std::uint64_t module = 0;  // If it is known.
  };

  std::vector<InModule> in_modules;
  std::map<CUfunction, Loaded> loaded;
};

void AddFactsOfModules(const std::vector<Namesakes::InModule>& all, const Namesakes::Loaded& loaded,
                       KernelCode& code) {
  const auto fit = [&](const Namesakes::InModule& one) {
    return std::pair(one.module == loaded.module, one.registers == loaded.registers);
  };
  std::pair best(false, false);
  for (const Namesakes::InModule& one : all) best = std::max(best, fit(one));
  bool is_first = true;
  std::uint64_t hash = 0;
  for (const Namesakes::InModule& one : all) {
    if (fit(one) != best) continue;
    code.compiler = is_first || code.compiler.str() == one.compiler.str() ? one.compiler : Name();
    hash = is_first || hash == one.code ? one.code : 0;
    code.debug_build = (is_first || code.debug_build) && one.debug_build;
    code.launches_work |= one.launches_work;
    is_first = false;
  }
  if (hash != 0) code.fingerprint = Name(FingerprintOfCode(hash));
}

constexpr std::array<CUpti_CallbackId, 4> kModuleCalls{
    CUPTI_DRIVER_TRACE_CBID_cuModuleLoad, CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData,
    CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx, CUPTI_DRIVER_TRACE_CBID_cuModuleLoadFatBinary};

// The number of the module that has loaded in the call which this thread is making, or 0.
thread_local std::uint64_t module_of_call = 0;

struct DeviceCode {
  std::mutex mutex;
  // By the hash of the symbol, since a library has thousands of kernels with very long names.
  std::unordered_map<std::size_t, Namesakes> kernels;
  std::map<std::uint64_t, std::shared_ptr<const SampledModule>> modules;  // By CRC.
  std::uint64_t module_count = 0;
  std::unordered_map<CUmodule, std::uint64_t> module_numbers;

  Namesakes& Kernel(std::string_view symbol) {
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
  module_of_call = ++TheCode().module_count;
  for (const MachineCode& code : contents.code) {
    if (!code.is_kernel) continue;
    const bool launches_work =
        std::count(contents.launchers.begin(), contents.launchers.end(), code.function) != 0;
    TheCode()
        .Kernel(code.function)
        .in_modules.push_back({module_of_call, code.hash, code.registers, compiler,
                               contents.debug_build, launches_work});
  }
}

std::vector<CUpti_CallbackId> ModuleCalls() { return {kModuleCalls.begin(), kModuleCalls.end()}; }

void OnModuleCall(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (std::count(kModuleCalls.begin(), kModuleCalls.end(), id) == 0) return;
  if (data.callbackSite == CUPTI_API_ENTER) {
    module_of_call = 0;
  } else if (As<CUresult>(data.functionReturnValue) == CUDA_SUCCESS) {
    const auto& call = As<cuModuleLoad_params>(data.functionParams);  // All begin in this way.
    const std::scoped_lock lock(TheCode().mutex);
    TheCode().module_numbers[*call.module] = module_of_call;
  }
}

std::uint32_t LearnKernel(CUfunction kernel) {
  CUfunction as_launched = kernel;
  int bytes = 0;
  if (TheDriver().cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel) !=
      CUDA_SUCCESS) {
    // A launch also takes a CUkernel in place of a CUfunction.
    GPUEXPECT_DRIVER(cuKernelGetFunction, &kernel, reinterpret_cast<CUkernel>(kernel));
    GPUEXPECT_DRIVER(cuFuncGetAttribute, &bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel);
  }
  int registers = 0;
  int carveout = 0;
  const char* symbol = nullptr;
  GPUEXPECT_DRIVER(cuFuncGetAttribute, &carveout,
                   CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, kernel);
  GPUEXPECT_DRIVER(cuFuncGetAttribute, &registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel);
  GPUEXPECT_DRIVER(cuFuncGetName, &symbol, kernel);
  CUmodule module = nullptr;
  if (TheDriver().cuFuncGetModule(&module, kernel) != CUDA_SUCCESS) module = nullptr;
  const std::scoped_lock lock(TheCode().mutex);
  const auto number = TheCode().module_numbers.find(module);
  const auto local_bytes = static_cast<std::uint32_t>(bytes);
  std::map<CUfunction, Namesakes::Loaded>& loaded = TheCode().Kernel(symbol).loaded;
  loaded[as_launched] =
      loaded[kernel] = {static_cast<std::uint32_t>(registers), local_bytes, carveout,
                        number != TheCode().module_numbers.end() ? number->second : 0};
  return local_bytes;
}

KernelCode FindKernelCode(std::string_view symbol, CUfunction function) {
  const std::scoped_lock lock(TheCode().mutex);
  const auto& [in_modules, loaded] = TheCode().Kernel(symbol);
  KernelCode code;
  auto meant = loaded.find(function);
  const auto is_like_first = [&first = loaded](const auto& entry) {
    return entry.second.local_bytes == first.begin()->second.local_bytes &&
           entry.second.registers == first.begin()->second.registers;
  };
  if (meant == loaded.end() && std::all_of(loaded.begin(), loaded.end(), is_like_first))
    meant = loaded.begin();
  Namesakes::Loaded known;
  if (meant != loaded.end()) {
    known = meant->second;
    if (meant->first != function) known.module = 0;
    code.local_bytes = meant->second.local_bytes;
    code.shared_carveout = meant->second.shared_carveout;
  }
  AddFactsOfModules(in_modules, known, code);
  return code;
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
