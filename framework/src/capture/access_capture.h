// Notes which bytes all work of a process touches, for `gpuexpect races`. It uses NVIDIA's
// Sanitizer API, which cannot share a process with CUPTI. This header needs no CUDA Toolkit.
#pragma once

#include <optional>
#include <string>

#include "capture/program_capture.h"

namespace gpuexpect::detail {

// Names another place of the library than the one that gpuexpect was built with.
inline constexpr const char* kSanitizerVariable = "GPUEXPECT_SANITIZER_LIBRARY";

// Why the Sanitizer API cannot be used, and the remedy, if so. It loads nothing.
std::optional<std::string> WhyNoSanitizer();

// Once in a process, while the driver starts. Throws Error.
void StartAccessCapture();
bool CapturesAccesses();

// For a process that judges its own accesses. The second is called while the driver starts, and
// returns whether the first has been.
void CaptureAccessesOnceCudaStarts();
bool StartAccessCaptureIfAsked();

// A gap such as shared memory holds for all later work too, unless the caller accepts it.
enum class NewGaps : bool { kLast, kAreForgotten };
// Waits for the GPU, and returns what has happened since the last time. Nothing if CUDA has not
// started. Throws Error.
std::optional<ProgramRun> TakeAccesses(NewGaps new_gaps);

// gpuexpect itself has waited for every context, on the calling thread's behalf.
void NoteDeviceIdle();

// All that has happened so far. It waits for the work in progress, unless the process is about to
// die for that reason.
ProgramRun FinishAccessCapture(const std::optional<std::string>& why_dying);

}  // namespace gpuexpect::detail
