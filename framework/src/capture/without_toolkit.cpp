// Takes the place of capture/ in a build with no CUDA Toolkit, which reads traces but makes none.
#include <gpuexpect/errors.h>
#include <gpuexpect/experimental/profile.h>

#include "capture/capture.h"
#include "capture/cuda/pageable_download.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kReason = "this gpuexpect was built without the CUDA Toolkit";

[[noreturn]] void Refuse() { throw Error(kReason); }

}  // namespace

class CudaThread {};
class SamplingPause {};

bool HasCapture() { return false; }
bool PrepareForSampling() noexcept { return true; }
std::optional<std::string> WhyNoDevice() { return kReason; }
std::optional<std::string> WhyNoTracing() { return kReason; }
std::optional<std::string> WhyNoRanges() { return kReason; }

// Callers ask the three above first.
int DeviceCount() { Refuse(); }
Device CurrentDevice() { Refuse(); }
// NOLINTBEGIN(readability-named-parameter, performance-unnecessary-value-param)
Capture::Capture(std::function<void()>, std::function<void()>) { Refuse(); }
Capture::~Capture() = default;
std::chrono::nanoseconds Capture::RunUntraced() { Refuse(); }
Pass Capture::RunHeld(PassKind, std::chrono::nanoseconds) { Refuse(); }
Pass Capture::RunDelayed(Index, std::chrono::nanoseconds) { Refuse(); }
std::vector<Pass> Capture::RunTimed(int, Calibrated) { Refuse(); }
void Capture::AddCounters(Pass&) { Refuse(); }
void Capture::AddSamples(Pass&) { Refuse(); }
// NOLINTEND(readability-named-parameter, performance-unnecessary-value-param)
PageableDownload::PageableDownload() { Refuse(); }
PageableDownload::~PageableDownload() {}
void PageableDownload::Enqueue() const { Refuse(); }

}  // namespace gpuexpect::detail
