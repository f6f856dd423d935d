// What library maintainers promise their callers, and scopes to check it in.
#include <nvtx3/nvtx3.hpp>

#include "gpu/no_debug_library.h"
#include "gpu/scene.cuh"
#include "kernels_under_test/blas_step.h"

namespace {

class Promise : public Scene {};

GPU_TEST_F(Promise, WorkOnAPoolStreamForksAndJoins) {
  const auto record = [&](bool forks, bool joins) {
    return Hold([&] {
      if (forks) Follow(b_, a_);
      Busy(b_);
      if (joins) Follow(a_, b_);
    });
  };
  EXPECT_THAT(record(true, true), ge::ForksFromAndJoins(a_));
  EXPECT_THAT(
      FailureOf(record(true, false), ge::ForksFromAndJoins(a_)),
      Says("work escapes the caller's stream", "kernel first on stream \"B\" at scene.cuh:"));
  EXPECT_THAT(FailureOf(record(false, true), ge::ForksFromAndJoins("A")), Says("does not fork"));
}

GPU_TEST_F(Promise, NothingOnTheLegacyStreamAndNoPageableCopies) {
  const std::uint32_t pageable = 1;
  const auto record = [&](const void* source, cudaStream_t stream) {
    return Hold(
        [&] { Check(cudaMemcpyAsync(device_.data(), source, 4, cudaMemcpyDefault, stream)); });
  };
  const ge::Recording careless = record(&pageable, cudaStreamLegacy);
  EXPECT_THAT(FailureOf(careless, ge::Never(ge::LegacyStreamCalls())),
              Says("promises_test.cu:", "Pass the caller's stream"));
  EXPECT_THAT(FailureOf(careless, ge::Never(ge::PageableCopies())),
              Says("cudaMemcpyAsync", "cudaMallocHost"));
  EXPECT_THAT(record(pinned_.data(), a_),
              testing::AllOf(ge::Never(ge::LegacyStreamCalls()), ge::Never(ge::PageableCopies())));
}

GPU_TEST_F(Promise, OneMemsetAColumnIsAThousandOperations) {
  const ge::Recording per_column = Hold([&] {
    for (int column = 0; column < 1000; ++column)
      Check(cudaMemsetAsync(device_.data() + column, 0, 4, a_));
  });
  EXPECT_THAT(FailureOf(per_column, ge::Count(ge::Operations(), 1)),
              Says("count of Operations() is 1000"));
  EXPECT_THAT(Hold([&] { Busy(a_); }), ge::Count(ge::Operations(), 1));
  const ge::Recording whole = Hold([&] { Check(cudaMemsetAsync(device_.data(), 0, 4000, a_)); });
  EXPECT_THAT(BaselineDiff(whole, per_column), Says("+ memset: 1 -> 1000"));
}

GPU_TEST_F(Promise, PropertiesAreNotFetchedBeforeEachLaunch) {
  cudaDeviceProp properties{};
  const auto record = [&](bool cached) {
    return Hold([&] {
      if (!cached) Check(cudaGetDeviceProperties(&properties, 0));
      Busy(a_);
    });
  };
  const std::string place = "cudaGetDeviceProperties at " + PLACE(-4);
  EXPECT_THAT(FailureOf(record(false), ge::Never(ge::Calls("cudaGetDeviceProperties"))),
              Says(place));
  EXPECT_THAT(record(true), ge::Never(ge::Calls("cudaGetDeviceProperties")));
  EXPECT_THAT(BaselineDiff(record(true), record(false)), Says("+ cudaGetDeviceProperties: 0 -> 1"));
}

GPU_TEST_F(Promise, SteadyStateCreatesNoHandle) {
  using workloads::BlasStep;
  BlasStep wasteful(BlasStep::Regression::kHandlePerCall);
  const ge::Recording run = Hold([&] { wasteful.Enqueue(); });
  EXPECT_THAT(FailureOf(run, ge::Never(ge::ResourceCreations())),
              Says("inside cublasCreate at blas_step.cpp:"));
  EXPECT_THAT(FailureOf(run, ge::Never(ge::Allocations())), Says("cudaMalloc inside cublasCreate"));
  BlasStep cached;
  EXPECT_THAT(Hold([&] { cached.Enqueue(); }),
              testing::AllOf(ge::Never(ge::ResourceCreations()), ge::Never(ge::Allocations()),
                             ge::Never(ge::ModuleLoads())));
}

GPU_TEST_F(Promise, RecordingNarrowsToARangeFromASharedLibrary) {
  const ge::Recording run = ge::Record([&] {
    Busy(b_);
    Check(cudaStreamSynchronize(b_));
    for (int step = 0; step < 3; ++step) Check(ClearInsideARange(device_.data(), a_));
  });
  EXPECT_THAT(run, Not(ge::IsAsync()));
  EXPECT_THAT(run.In("clear"), testing::AllOf(ge::IsAsync(), ge::Count(ge::Operations(), 3),
                                              ge::ForksFromAndJoins(a_)));
  EXPECT_LT(run.In("clear", 1).Span(), run.In("clear").Span());
  EXPECT_THAT(run.UnbalancedRanges(), IsEmpty());
}

GPU_TEST_F(Promise, RangeLeftOpenIsNamed) {
  const ge::Recording run = ge::Record(ge::Options().Once(), [&] {
    nvtxRangePushA("decode");
    Busy(a_);
  });
  nvtxRangePop();
  EXPECT_THAT(run.UnbalancedRanges(), ElementsAre(Says("\"decode\" is opened and never closed")));
  EXPECT_THAT(MessageOf([&] { run.In("decode"); }), Says("\"decode\" is opened and never closed"));
}

}  // namespace
