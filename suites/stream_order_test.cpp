#include <gpuexpect/gpuexpect.h>

#include "kernels_under_test/fork_join.h"
#include "kernels_under_test/producer_consumer.h"

namespace {

namespace ge = gpuexpect;

GPU_TEST(ProducerConsumer, ConsumerWaitsForTheProducerAndNothingElse) {
  workloads::ProducerConsumer workload;
  const ge::Recording run = ge::Record([&] { workload.Enqueue(); });

  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::HappensBefore(ge::Kernels("produce"), ge::Kernels("consume")));
  EXPECT_THAT(run, ge::Independent(ge::Kernels("audit"), ge::Kernels("consume")));
  GPU_EXPECT_BASELINE(run);
  EXPECT_TRUE(workload.ResultIsRight());
}

class ForkJoin : public testing::Test {
 protected:
  workloads::Stream caller_{"caller"};
  workloads::ForkJoin workload_;
};

GPU_TEST_F(ForkJoin, BranchesRunSideBySideAndJoin) {
  const ge::Recording run = ge::Record([&] { workload_.Enqueue(caller_); });
  const ge::Selector branches = ge::Kernels().On("* branch");

  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::HappensBefore(ge::Kernels().On(caller_).Nth(0), branches));
  EXPECT_THAT(run, ge::ForksFromAndJoins(caller_));
  EXPECT_THAT(run, ge::Never(ge::LegacyStreamCalls()));
  EXPECT_THAT(run, ge::HappensBefore(branches, ge::Kernels("combine")));
  EXPECT_THAT(run, ge::Independent(ge::Kernels("left"), ge::Kernels("right")));
  EXPECT_THAT(run, ge::Overlap(ge::Kernels("left"), ge::Kernels("right"), ge::AtLeast(0.8)));
  GPU_EXPECT_BASELINE(run);
  EXPECT_TRUE(workload_.ResultIsRight());
}

}  // namespace
