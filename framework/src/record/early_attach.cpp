// Attaches to CUPTI as the driver starts, so that graphs made before the first Record are known.
#include <gpuexpect/errors.h>

#include <cstdlib>

#include "capture/capture.h"
#include "record/program.h"
#include "record/settings.h"
#include "trace/this_library.h"

namespace {

constexpr const char* kVariable = "CUDA_INJECTION64_PATH";

// Child processes inherit the variable, and must be left their own use of CUPTI.
bool offered_by_this_process = false;

// Where a tool such as Nsight has set the variable, it goes first.
__attribute__((constructor)) void OfferInjection() {
  offered_by_this_process = std::getenv(kVariable) == nullptr;
  setenv(kVariable, gpuexpect::detail::ThisLibrary().c_str(), /*overwrite=*/0);
}

}  // namespace

// Called by the driver from cuInit.
extern "C" int InitializeInjection() {
  try {
    if (gpuexpect::detail::StartProgramRecording()) return 1;
    if (offered_by_this_process && !gpuexpect::detail::SwitchSetting("GPUEXPECT_DISABLE")) {
      gpuexpect::detail::SubscribeToCupti();
    }
  } catch (const gpuexpect::Error&) {  // NOLINT(bugprone-empty-catch): Record reports it again.
  }
  return 1;
}
