// Each named regression of kernels_under_test/ is caught, and for the right reason.
#include "kernels_under_test/blas_step.h"
#include "kernels_under_test/chunked_pipeline.h"
#include "kernels_under_test/fork_join.h"
#include "kernels_under_test/producer_consumer.h"
#include "kernels_under_test/reduction.h"
#include "kernels_under_test/thrust_step.h"
#include "support/expectations.h"

namespace {

using ge::Kernels;
using testing::Not;
using workloads::BlasStep;
using workloads::ChunkedPipeline;
using workloads::ForkJoin;
using workloads::ProducerConsumer;
using workloads::Reduction;
using workloads::Stream;
using workloads::ThrustStep;

// A race may give any result. Every other regression must give the right one.
enum class Result : std::uint8_t { kRight, kAny };

template <typename Workload, typename... Arguments>
ge::Recording Record(Workload&& workload, Result result, const Arguments&... arguments) {
  const ge::Recording run =
      ge::Record(ge::Options().Passes(5), [&] { workload.Enqueue(arguments...); });
  EXPECT_TRUE(result == Result::kAny || workload.ResultIsRight());
  return run;
}

ge::RecordingMatcher ScalingIsHidden() {
  return ge::Overlap(ge::Copies(), Kernels("scale*"), ge::AtLeast(0.8));
}

ge::RecordingMatcher ConsumerFollowsProducer() {
  return ge::HappensBefore(Kernels("produce"), Kernels("consume"));
}

ge::RecordingMatcher BranchesAreIndependent() {
  return ge::Independent(Kernels("left"), Kernels("right"));
}

GPU_TEST(PipelineRegression, PageableOutput) {
  const ge::Recording run =
      Record(ChunkedPipeline(ChunkedPipeline::Regression::kPageableOutput), Result::kRight);
  EXPECT_THAT(FailureOf(run, ge::IsAsync()),
              Says("waits 8 times",
                   "cudaMemcpyAsync at chunked_pipeline.cu:", "ChunkedPipeline::EnqueueChunk()",
                   "stream \"download\"", "destination (8 MiB) is pageable"));
}

GPU_TEST(PipelineRegression, SyncEachChunk) {
  const ge::Recording run =
      Record(ChunkedPipeline(ChunkedPipeline::Regression::kSyncEachChunk), Result::kRight);
  EXPECT_THAT(FailureOf(run, ge::IsAsync()),
              Says("waits 8 times", "cudaStreamSynchronize at chunked_pipeline.cu:"));
  EXPECT_THAT(run, Not(ScalingIsHidden()));
}

GPU_TEST(PipelineRegression, OneStream) {
  const ge::Recording run =
      Record(ChunkedPipeline(ChunkedPipeline::Regression::kOneStream), Result::kRight);
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::Overlap(ge::Copies(), Kernels("scale*"), ge::AtMost(0.1)));
  EXPECT_THAT(FailureOf(run, BranchesAreIndependent()), Says("Put them on different streams"));
}

GPU_TEST(PipelineRegression, GainsNotAwaited) {
  const ge::Recording run =
      Record(ChunkedPipeline(ChunkedPipeline::Regression::kGainsNotAwaited), Result::kAny);
  EXPECT_THAT(FailureOf(run, ConsumerFollowsProducer()),
              Says("stream \"compute\" never waits for that event"));
}

GPU_TEST(ProducerConsumerRegression, EachLostOrderNamesItsMissingLink) {
  using Regression = ProducerConsumer::Regression;
  const auto failure = [](Regression regression) {
    return FailureOf(Record(ProducerConsumer(regression), Result::kAny), ConsumerFollowsProducer());
  };
  EXPECT_THAT(failure(Regression::kNoWait), Says("stream \"consumer\" never waits"));
  EXPECT_THAT(failure(Regression::kWaitBeforeRecord), Says("The wait came before the record"));
  EXPECT_THAT(failure(Regression::kRecordTooEarly), Says("recorded too early"));
  EXPECT_THAT(failure(Regression::kEventReused),
              Says("The record was replaced", "stream \"bystander\""));
}

GPU_TEST(ProducerConsumerRegression, RecordTooLate) {
  const ge::Recording run =
      Record(ProducerConsumer(ProducerConsumer::Regression::kRecordTooLate), Result::kRight);
  EXPECT_THAT(run, ConsumerFollowsProducer());
  EXPECT_THAT(FailureOf(run, ge::Independent(Kernels("audit"), Kernels("consume"))),
              Says("record the event earlier"));
}

GPU_TEST(ForkJoinRegression, OneBranchStream) {
  const ge::Recording run =
      Record(ForkJoin(ForkJoin::Regression::kOneBranchStream), Result::kRight, Stream("caller"));
  EXPECT_THAT(FailureOf(run, BranchesAreIndependent()),
              Says("later on that stream", "different streams"));
  EXPECT_THAT(run, ge::Overlap(Kernels("left"), Kernels("right"), ge::AtMost(0.1)));
}

GPU_TEST(ForkJoinRegression, LegacyMemset) {
  const ge::Recording run =
      Record(ForkJoin(ForkJoin::Regression::kLegacyMemset), Result::kRight, Stream("caller"));
  EXPECT_THAT(
      FailureOf(run, BranchesAreIndependent()),
      Says("implicit order: memset of 1 KiB on the legacy default stream at fork_join.cu:"));
  EXPECT_THAT(run, ge::Overlap(Kernels("left"), Kernels("right"), ge::AtMost(0.1)));
}

GPU_TEST(ForkJoinRegression, MissingJoin) {
  const ge::Recording run =
      Record(ForkJoin(ForkJoin::Regression::kMissingJoin), Result::kAny, Stream("caller"));
  EXPECT_THAT(run, ge::HappensBefore(Kernels("left"), Kernels("combine")));
  EXPECT_THAT(FailureOf(run, ge::HappensBefore(Kernels("right"), Kernels("combine"))),
              Says("stream \"caller\" never waits for that event"));
}

class ReductionRegression : public testing::Test {
 protected:
  ge::Recording Run(Reduction::Regression regression) {
    return Record(Reduction(4'000'000, regression), Result::kRight, stream_);
  }

  std::string BaselineFailure(Reduction::Regression regression) {
    const ge::Recording correct = Run(Reduction::Regression::kNone);
    return BaselineDiff(correct, Run(regression));
  }

  Stream stream_{"reduction"};
};

GPU_TEST_F(ReductionRegression, PageableResult) {
  EXPECT_THAT(FailureOf(Run(Reduction::Regression::kPageableResult), ge::IsAsync()),
              Says("waits once", "reduction.cu:", "destination (4 bytes) is pageable"));
}

GPU_TEST_F(ReductionRegression, PlainScratch) {
  EXPECT_THAT(FailureOf(Run(Reduction::Regression::kPlainScratch), ge::IsAsync()),
              Says("waits once", "cudaFree at reduction.cu:", "the whole device"));
}

GPU_TEST_F(ReductionRegression, SumsTwice) {
  EXPECT_THAT(BaselineFailure(Reduction::Regression::kSumsTwice),
              Says("+ workloads::sum: 1 -> 2", "at reduction.cu:", "+ memset: 1 -> 2"));
}

GPU_TEST_F(ReductionRegression, TooFewBlocks) {
  EXPECT_THAT(
      BaselineFailure(Reduction::Regression::kTooFewBlocks),
      testing::ContainsRegex("kernel_time_us workloads::sum .* regressed\n +at reduction.cu:"));
}

GPU_TEST(BlasRegression, HostResult) {
  EXPECT_THAT(
      FailureOf(Record(BlasStep(BlasStep::Regression::kHostResult), Result::kRight), ge::IsAsync()),
      Says("waits once", "inside cublasSdot at blas_step.cpp:", "CUBLAS_POINTER_MODE_DEVICE"));
}

GPU_TEST(BlasRegression, HandlePerCall) {
  EXPECT_THAT(FailureOf(Record(BlasStep(BlasStep::Regression::kHandlePerCall), Result::kRight),
                        ge::IsAsync()),
              Says("inside cublasDestroy at blas_step.cpp:", "Create the handle once"));
}

GPU_TEST(ThrustRegression, SynchronizingPolicy) {
  const ge::Recording run = Record(ThrustStep(ThrustStep::Regression::kSynchronizingPolicy),
                                   Result::kRight, Stream("sort"));
  EXPECT_THAT(FailureOf(run, ge::IsAsync()),
              Says("inside thrust::sort at thrust_step.cu:", "par_nosync"));
}

GPU_TEST(ThrustRegression, ReduceToHost) {
  const ge::Recording run =
      Record(ThrustStep(ThrustStep::Regression::kReduceToHost), Result::kRight, Stream("sort"));
  EXPECT_THAT(FailureOf(run, ge::IsAsync()),
              Says("waits once", "inside thrust::reduce at thrust_step.cu:"));
}

}  // namespace
