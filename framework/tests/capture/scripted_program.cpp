// Stands in for a CUDA program under `gpuexpect record`, and for the CUPTI that announces its
// calls. It makes 3,000 calls in three steps, prints how its trace begins after each, and is then
// killed. Usage: scripted_program [remove]   which removes the trace after the first step.
#include <cupti.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

#include "formats/import/load_trace.h"
#include "processes/program.h"

namespace {

constexpr std::size_t kCallsInAStep = 1000;

CUpti_CallbackFunc subscriber = nullptr;

void AnnounceCall() {
  CUpti_CallbackData data{};
  data.functionName = "cudaSetDevice";
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    data.callbackSite = site;
    subscriber(nullptr, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020,
               &data);
  }
}

void WaitUntilSaved(const std::filesystem::path& trace, std::size_t calls) {
  while (!std::filesystem::exists(trace) ||
         gpuexpect::detail::LoadTrace(trace).passes.at(0).calls.size() < calls)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace

// These take the place of CUPTI's own, which need a driver.
// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  subscriber = callback;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc,
                                           CUpti_BuffersCallbackCompleteFunc) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain,
                                CUpti_CallbackId) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiEnableDomain(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityFlushAll(uint32_t) { return CUPTI_SUCCESS; }
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

int main(int argc, char** /*argv*/) try {
  std::filesystem::path trace = std::getenv(gpuexpect::detail::kRecordVariable);
  trace.replace_extension(std::to_string(getpid()) + ".json");
  gpuexpect::detail::StartProgramRecording();
  for (std::size_t step = 1; step <= 3; ++step) {
    nvtxRangePushA("step");
    for (std::size_t call = 0; call < kCallsInAStep; ++call) AnnounceCall();
    WaitUntilSaved(trace, step * kCallsInAStep);
    nvtxRangePop();
    std::string format;
    std::getline(std::ifstream(trace), format, ',');
    std::cout << step << ": " << format << '\n' << std::flush;
    if (argc > 1 && step == 1) std::filesystem::remove(trace);
  }
  return std::raise(SIGKILL);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
