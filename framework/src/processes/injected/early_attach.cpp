// Attaches to CUPTI as the driver starts, so that graphs made before the first Record are known.
#include <gpuexpect/errors.h>

#include "capture/access_capture.h"
#include "capture/audit_capture.h"
#include "capture/capture.h"
#include "processes/program.h"
#include "support/settings.h"

// Called by the driver from cuInit.
extern "C" int InitializeInjection() {
  try {
    if (gpuexpect::detail::StartProgramRecording() ||
        gpuexpect::detail::StartAccessCaptureIfAsked())
      return 1;
    if (gpuexpect::detail::SwitchSetting("GPUEXPECT_DISABLE")) return 1;
    gpuexpect::detail::StartAuditIfAsked();
    gpuexpect::detail::SubscribeUnlessAnotherToolWill();
  } catch (const gpuexpect::Error&) {  // NOLINT(bugprone-empty-catch): Record reports it again.
  }
  return 1;
}
