#include "capture/audit_capture.h"

#include <gpuexpect/errors.h>

#include <utility>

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

struct AuditCapture::State {
  explicit State(std::shared_ptr<CallWatch> its_watch) : watch(std::move(its_watch)) {}

  std::shared_ptr<CallWatch> watch;
  Observation observation{watch};
};

AuditCapture::AuditCapture(const AuditRules& rules, bool (*in_static_initializer)()) {
  if (const std::optional<std::string> reason = SubscribeUnlessAnotherToolWill())
    throw Error(*reason);
  state_ = std::make_unique<State>(
      std::make_shared<CallWatch>(rules, &KindInsideCallback, in_static_initializer));
}

AuditCapture::~AuditCapture() = default;

void AuditCapture::BeginTest() { state_->watch->Begin(); }

std::vector<Sighting> AuditCapture::EndTest() {
  std::vector<Sighting> sightings = state_->watch->End();
  if (const std::optional<std::string> fault = TracingFault()) throw Error(*fault);
  return sightings;
}

}  // namespace gpuexpect::detail
