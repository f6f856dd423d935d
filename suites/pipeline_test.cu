#include <gpuexpect/gpuexpect.h>

#include "kernels_under_test/chunked_pipeline.h"

namespace {

namespace ge = gpuexpect;
using namespace std::chrono_literals;
using workloads::ChunkedPipeline;

GPU_TEST(Pipeline, StaysAsyncAndOverlaps) {
  ChunkedPipeline pipeline;
  const ge::Recording run = ge::Record([&] { pipeline.Enqueue(); });

  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::LaunchLatency(ge::AtMost(20us)));
  EXPECT_THAT(run, ge::Overlap(ge::Copies(), ge::Kernels("scale*"), ge::AtLeast(0.8)));
  EXPECT_THAT(run, ge::HappensBefore(ge::Kernels("produce"), ge::Kernels("consume")));
  EXPECT_THAT(run, ge::Independent(ge::Kernels("left"), ge::Kernels("right")));
  GPU_EXPECT_BASELINE(run);
}

GPU_TEST(Pipeline, MovesEachChunkInOrderAndUsesTheLinkBothWays) {
  ChunkedPipeline pipeline;
  const ge::Recording run = ge::Record([&] { pipeline.Enqueue(); });
  const ge::Selector uploads = ge::Copies(ge::Direction::kHostToDevice);
  const ge::Selector downloads = ge::Copies().On("download");
  const ge::Selector scales = ge::Kernels().In("chunk");

  EXPECT_THAT(run, ge::Count(scales, ChunkedPipeline::kChunks));
  EXPECT_THAT(run, ge::HappensBeforePairwise(uploads, scales));
  EXPECT_THAT(run, ge::HappensBeforePairwise(scales, downloads));
  EXPECT_THAT(run, ge::Overlap(uploads, downloads, ge::AtLeast(0.5)));
  EXPECT_THAT(run, ge::CopyThroughput(uploads, ge::AtLeast(2)));
  EXPECT_TRUE(pipeline.ResultIsRight());
}

}  // namespace
