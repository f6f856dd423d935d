// Takes the place of capture/ in a build with no CUDA Toolkit, which reads traces but makes none.
#include <gpuexpect/errors.h>
#include <gpuexpect/experimental/profile.h>
#include <gpuexpect/record.h>

#include "capture/audit_capture.h"
#include "capture/capture.h"
#include "capture/cuda/pageable_download.h"
#include "capture/occupied_memory.h"
#include "capture/python_reader.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kReason = "this gpuexpect was built without the CUDA Toolkit";

[[noreturn]] void Refuse() { throw Error(kReason); }

}  // namespace

struct Capture::State {};

bool HasCapture() { return false; }
bool PrepareForSampling() noexcept { return true; }
bool NoteUseOfRecord() noexcept { return true; }
std::optional<std::string> WhyNoDevice() { return kReason; }
std::optional<std::string> WhyNoTracing() { return kReason; }
std::optional<std::string> WhyNoRanges() { return kReason; }
void SetPythonReader(PythonReader /*reader*/) {}
bool HasPythonReader() { return false; }
void NoteBackwardPass(bool /*begins*/) {}
void SetStaticInitializerProbe(bool (* /*in_static_initializer*/)()) {}
void ClaimInheritedInjection() {}
void HandBackCupti() {}
bool AnotherLibraryHoldsCupti() { return false; }
std::shared_ptr<void> OccupyGpuPages(std::size_t /*pages*/) { return nullptr; }

// Callers ask the three reasons first.
int DeviceCount() { Refuse(); }
Device CurrentDevice() { Refuse(); }
GpuMemory DescribeGpuMemory() { Refuse(); }
// NOLINTBEGIN(readability-named-parameter)
Capture::Capture() { Refuse(); }
Capture::~Capture() = default;
void Capture::WaitUntilIdle() { Refuse(); }
void Capture::BeginHeld(const HoldPlan&) { Refuse(); }
HeldRun Capture::EndHeld() { Refuse(); }
void Capture::EvictL2() { Refuse(); }
void Capture::BeginTimed(Calibrated) { Refuse(); }
void Capture::EndTimed() { Refuse(); }
std::vector<Pass> Capture::TakeTimed() { Refuse(); }
void Capture::Abandon() noexcept {}
void Capture::AddCounters(Pass&, const std::function<void()>&, const std::function<void()>&) {
  Refuse();
}
void Capture::AddSamples(Pass&, const std::function<void()>&, const std::function<void()>&) {
  Refuse();
}
// NOLINTNEXTLINE(performance-unnecessary-value-param): the other build keeps it.
AuditCapture::AuditCapture(AuditRules) { Refuse(); }
void AuditCapture::Begin() { Refuse(); }
std::vector<Sighting> AuditCapture::End() { Refuse(); }
std::uint64_t AuditCapture::SetBlocksAside() { Refuse(); }
void AuditCapture::TakeBlocksUp(std::uint64_t) { Refuse(); }
std::optional<std::string> AuditCapture::WhyNoCupti() const { Refuse(); }
std::optional<std::string> AuditCapture::WhyNoDeviceHere() { Refuse(); }
std::map<std::string, std::string> AuditCapture::VariablesForChildren() const { Refuse(); }
// NOLINTEND(readability-named-parameter)
PageableDownload::PageableDownload() { Refuse(); }
PageableDownload::~PageableDownload() {}
void PageableDownload::Enqueue() const { Refuse(); }

}  // namespace gpuexpect::detail
