#include "capture/audit_capture.h"

#include <gpuexpect/errors.h>

#include <memory>

#include "capture/audit/call_watch.h"
#include "capture/capture.h"
#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"

namespace gpuexpect::detail {
namespace {

// A second thread would cost more than the copy. CUPTI does not promise that this works inside a
// callback; the GPU tests check that it does.
MemoryKind KindInsideCallback(CUdeviceptr address) {
  const OwnCalls own;
  return DescribeMemory(address).kind;
}

}  // namespace

AuditCapture::AuditCapture(const AuditOptions& options) {
  if (const std::optional<std::string> reason = SubscribeUnlessAnotherToolWill())
    throw Error(*reason);
  const auto watch = std::make_shared<CallWatch>(options, &KindInsideCallback);
  // Never destroyed, as the watch tells the subscriber. CUDA may have shut down by then anyway.
  [[maybe_unused]] static const auto& kObservation = *new Observation(watch);
  watch_ = watch.get();
}

void AuditCapture::BeginTest() { watch_->Begin(); }

std::vector<Sighting> AuditCapture::EndTest() {
  std::vector<Sighting> sightings = watch_->End();
  if (const std::optional<std::string> fault = TracingFault()) throw Error(*fault);
  return sightings;
}

}  // namespace gpuexpect::detail
