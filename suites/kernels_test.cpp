#include <gpuexpect/gpuexpect.h>

#include "kernels_under_test/sketch.h"
#include "kernels_under_test/transpose.h"

namespace {

namespace ge = gpuexpect;
namespace gx = gpuexpect::experimental;

GPU_TEST(Sketch, StaysInRegisters) {
  const workloads::Sketch sketch;
  const ge::Recording run = ge::Record(ge::Options().Passes(0), [&] { sketch.Enqueue(); });

  EXPECT_THAT(run, ge::LocalMemory(ge::Kernels(), 0));
  EXPECT_THAT(run, ge::Registers(ge::Kernels("sketch"), ge::AtMost(64)));
  EXPECT_THAT(run, ge::TheoreticalOccupancy(ge::Kernels(), ge::AtLeast(0.5)));
  GPU_EXPECT_BASELINE(run);
  EXPECT_TRUE(sketch.ResultIsRight());
}

GPU_TEST(Sketch, HasNoHotLine) {
  const workloads::Sketch sketch;
  const ge::Recording run = ge::Record(gx::WithSampling(), [&] { sketch.Enqueue(); });

  EXPECT_THAT(run, gx::HottestLine(ge::Kernels("bucket"), ge::AtMost(0.5)));
}

GPU_TEST(Transpose, IsCoalescedAndFreeOfConflicts) {
  const workloads::Transpose transpose;
  const ge::Recording run =
      ge::Record(gx::WithSampling(gx::WithCounters()), [&] { transpose.Enqueue(); });
  EXPECT_TRUE(transpose.ResultIsRight());

  GPU_EXPECT_BASELINE(run);
  EXPECT_THAT(run, gx::SectorsPerRequest(ge::Kernels(), ge::AtMost(4)));
  EXPECT_THAT(run, gx::BankConflicts(ge::Kernels(), ge::AtMost(500'000)));
}

}  // namespace
