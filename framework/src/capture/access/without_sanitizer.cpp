// Takes the place of capture/access/ in a build that cannot use the Sanitizer API.
#include <gpuexpect/errors.h>

#include "capture/access_capture.h"

namespace gpuexpect::detail {

std::optional<std::string> WhyNoSanitizer() {
  return "this gpuexpect was built without NVIDIA's Sanitizer API, which needs CUDA 13 and x86-64. "
         "Run `pip install --target DIR nvidia-cuda-sanitizer-api`, and configure gpuexpect with "
         "-DGPUEXPECT_SANITIZER_ROOT=DIR";
}

void StartAccessCapture() { throw Error(WhyNoSanitizer().value_or("")); }
bool CapturesAccesses() { return false; }
void CaptureAccessesOnceCudaStarts() { StartAccessCapture(); }
bool StartAccessCaptureIfAsked() { return false; }
std::optional<ProgramRun> TakeAccesses(NewGaps /*new_gaps*/) { return std::nullopt; }
void NoteDeviceIdle() {}
ProgramRun FinishAccessCapture(const std::optional<std::string>& /*why_dying*/) {
  throw Error(WhyNoSanitizer().value_or(""));
}

}  // namespace gpuexpect::detail
