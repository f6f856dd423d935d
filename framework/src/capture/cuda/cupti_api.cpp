#include "capture/cuda/cupti_api.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include "support/prefixes.h"
#include "trace/cuda_calls.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {

void CheckCupti(CUptiResult result, const char* function) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  cuptiGetResultString(result, &name);
  throw Error(fmt::format("{} failed with {}", function, name));
}

int CuptiVersion() {
  std::uint32_t version = 0;
  GPUEXPECT_CUPTI(cuptiGetVersion, &version);
  return static_cast<int>(version);
}

std::string LoadedCuptiAndRemedy(std::string_view wanted) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&cuptiGetVersion), &library);
  return fmt::format(
      "This process has loaded {}. Upgrade the package that it comes with, or name the libcupti of "
      "{} in LD_PRELOAD",
      library.dli_fname, wanted);
}

void RequireUsableCupti() {
  constexpr int kOfCuda12Point4 = 22;
  constexpr int kDefective = 130000;
  if (CuptiVersion() < kOfCuda12Point4)
    throw Error("its CUPTI is older than that of CUDA 12.4. " +
                LoadedCuptiAndRemedy("CUDA 12.4 or later"));
  if (CuptiVersion() == kDefective)
    throw Error("the CUPTI of CUDA 13.0.0 can deadlock. " +
                LoadedCuptiAndRemedy("CUDA 13.0 Update 1 or later"));
}

const std::vector<TrivialCallback>& TrivialCallbacks() {
  static const auto& kCallbacks = *new std::vector([] {
    std::vector<TrivialCallback> found;
    const auto add = [&](CUpti_CallbackDomain domain, CUpti_CallbackId count) {
      for (CUpti_CallbackId id = 1; id < count; ++id) {
        const char* name = nullptr;
        if (cuptiGetCallbackName(domain, id, &name) != CUPTI_SUCCESS) continue;
        std::string plain = PlainCallName(name);
        // Looking all of them up would slow the start of every process.
        if (IsTrivialCall(plain) ||
            ((EndsWith(plain, "Configuration") || EndsWith(plain, "Name")) &&
             FactsOf(plain).role == Role::kLaunchPlumbing))
          found.push_back({domain, id, std::move(plain)});
      }
    };
    add(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_SIZE);
    add(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_SIZE);
    return found;
  }());
  return kCallbacks;
}

Nanos CuptiNow() {
  std::uint64_t now = 0;
  cuptiGetTimestamp(&now);  // Fails only on a null argument.
  return static_cast<Nanos>(now);
}

}  // namespace gpuexpect::detail
