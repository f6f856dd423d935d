// Each reason for lost overlap, on a real timeline.
#include <chrono>

#include "gpu/scene.cuh"

namespace {

using namespace std::chrono_literals;

class LostOverlap : public Scene {
 protected:
  static void Spin(cudaStream_t stream, ge::Duration time = 500us) {
    spin<<<1, 1, 0, stream>>>(time.count());
  }

  template <typename Body>
  std::string Failure(Body body) {
    return FailureOf(ge::Record(ge::Options().Passes(5), body),
                     ge::Overlap(ge::Kernels().On(a_), ge::Kernels().On(b_), ge::AtLeast(0.8)));
  }
};

GPU_TEST_F(LostOverlap, OrderedByAnEvent) {
  const auto body = [&] {
    Spin(a_);
    Follow(b_, a_);
    Spin(b_);
  };
  EXPECT_THAT(Failure(body), Says("Overlap is lost because they are ordered", "through the event"));
}

GPU_TEST_F(LostOverlap, HostWaited) {
  const auto body = [&] {
    Spin(a_);
    Check(cudaStreamSynchronize(a_));
    Spin(b_);
  };
  const std::string place = "cudaStreamSynchronize at " + PLACE(-3);
  EXPECT_THAT(Failure(body), Says("the host waits between these two", place));
}

GPU_TEST_F(LostOverlap, HostLaunchedTooSlowly) {
  const auto body = [&] {
    Spin(a_);
    for (const auto until = std::chrono::steady_clock::now() + 2ms;
         std::chrono::steady_clock::now() < until;) {
    }
    Spin(b_);
  };
  EXPECT_THAT(Failure(body), Says("the host launched too slowly"));
}

GPU_TEST_F(LostOverlap, FirstKernelFillsTheGpu) {
  cudaDeviceProp gpu{};
  Check(cudaGetDeviceProperties(&gpu, 0));
  const auto blocks =
      static_cast<unsigned>(gpu.multiProcessorCount * gpu.maxThreadsPerMultiProcessor / 512);
  const auto body = [&] {
    spin<<<blocks, 512, 0, a_>>>(2'000'000);
    spin<<<blocks, 512, 0, b_>>>(500'000);
  };
  EXPECT_THAT(Failure(body), Says("independent, but the GPU did not run them together"));
}

GPU_TEST_F(LostOverlap, SmallUploadQueuedBehindALargeOne) {
  const PinnedArray<char> source(200'000'000);
  const DeviceArray<char> target(source.size() + 50'000);
  const ge::Recording run = ge::Record(ge::Options().Passes(5), [&] {
    Check(cudaMemcpyAsync(target.data(), source.data(), source.size(), cudaMemcpyDefault, a_));
    Check(cudaMemcpyAsync(target.data() + source.size(), source.data(), 50'000, cudaMemcpyDefault,
                          b_));
    Spin(b_);
  });
  const ge::Selector large = ge::Copies().On(a_);
  EXPECT_THAT(run, ge::Independent(large, ge::Operations().On(b_)));
  const auto names_both = Says("upload of 48.83 KiB on stream \"B\"",
                               "is queued behind upload of 190.7 MiB on stream \"A\"");
  EXPECT_THAT(FailureOf(run, ge::Overlap(large, ge::Kernels(), ge::AtLeast(0.8))), names_both);
  EXPECT_THAT(run.Advise(),
              testing::Contains(testing::Field(&ge::Advice::description, names_both)));
}

GPU_TEST_F(LostOverlap, CriticalPathGoesThroughTheLongBranch) {
  const ge::Recording run = ge::Record(ge::Options().Passes(5), [&] {
    Spin(a_, 3ms);
    Spin(b_, 500us);
    Follow(b_, a_);
    Spin(b_, 1ms);
    Check(cudaStreamSynchronize(b_));
  });
  const std::vector<ge::OperationSchedule> schedule = run.Schedule();
  ASSERT_EQ(schedule.size(), 3U);
  EXPECT_GE(schedule[0].time_on_critical_path, 3ms);
  EXPECT_EQ(schedule[1].time_on_critical_path, 0ms);
  EXPECT_GT(schedule[1].slack, 1ms);
  EXPECT_EQ(schedule[2].slack, 0ms);
  EXPECT_GT(schedule[2].waiting_time, 1ms);
  EXPECT_THAT(run.CriticalPath().back().description, Says("cudaStreamSynchronize"));
}

}  // namespace
