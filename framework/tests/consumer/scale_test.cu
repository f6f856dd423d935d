#include <gpuexpect/gpuexpect.h>

#include "scale.h"

namespace {

namespace ge = gpuexpect;

GPU_TEST(Scale, NeverWaits) {
  const ge::Recording run = ge::Record(&Scale);
  EXPECT_THAT(run, ge::IsAsync());
  GPU_EXPECT_BASELINE(run);
}

TEST(Replay, NeedsNoGpu) {
  const ge::Recording run = ge::Recording::Load("pipeline.json");
  EXPECT_THAT(run, ge::IsAsync());
  GPU_EXPECT_BASELINE(run);
}

}  // namespace
