#include <gpuexpect/gpuexpect.h>

#include "kernels_under_test/blas_step.h"
#include "kernels_under_test/thrust_step.h"

namespace {

namespace ge = gpuexpect;

GPU_TEST(BlasStep, LeavesItsResultOnTheDevice) {
  workloads::BlasStep step;
  const ge::Recording run = ge::Record([&] { step.Enqueue(); });

  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::Count(ge::Copies(ge::Direction::kDeviceToHost), 0));
  EXPECT_THAT(run, ge::Never(ge::ResourceCreations()));
  GPU_EXPECT_BASELINE(run);
  EXPECT_TRUE(step.ResultIsRight());
}

GPU_TEST(ThrustStep, SortsWithoutWaiting) {
  const workloads::Stream stream("sort");
  workloads::ThrustStep step;
  const ge::Recording run = ge::Record([&] { step.Enqueue(stream); });

  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::ForksFromAndJoins(stream));
  EXPECT_THAT(run, ge::Never(ge::Allocations()));
  GPU_EXPECT_BASELINE(run);
  EXPECT_TRUE(step.ResultIsRight());
}

}  // namespace
