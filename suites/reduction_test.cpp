#include "kernels_under_test/reduction.h"

#include <gpuexpect/gpuexpect.h>

namespace {

namespace ge = gpuexpect;

class Reduction : public testing::TestWithParam<std::size_t> {
 protected:
  workloads::Stream stream_{"reduction"};
  workloads::Reduction workload_{GetParam()};
};

GPU_TEST_P(Reduction, TakesOneKernelAndNeverWaits) {
  const ge::Recording run = ge::Record([&] { workload_.Enqueue(stream_); });

  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::Count(ge::Kernels(), 1));
  EXPECT_THAT(run, ge::HappensBefore(ge::Kernels("sum"), ge::Copies()));
  GPU_EXPECT_BASELINE(run);
  EXPECT_TRUE(workload_.ResultIsRight());
}

INSTANTIATE_TEST_SUITE_P(Elements, Reduction, testing::Values(1000, 16'000'000),
                         testing::PrintToStringParamName());

}  // namespace
