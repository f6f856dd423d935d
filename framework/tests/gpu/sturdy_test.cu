// Large and unruly bodies.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "api/recording_access.h"
#include "gpu/scene.cuh"

namespace {

class Sturdy : public Scene {};

// They are named "NAME 0", "NAME 1" and so on.
std::vector<Stream> NumberedStreams(const std::string& name, std::size_t count) {
  std::vector<Stream> streams;
  streams.reserve(count);
  for (std::size_t at = 0; at < count; ++at)
    streams.emplace_back((name + " " + std::to_string(at)).c_str());
  return streams;
}

GPU_TEST_F(Sturdy, MillionLaunchesFromEightThreadsLoseNoRecord) {
  constexpr std::size_t kThreads = 8;
  constexpr std::size_t kLaunches = 1'000'000;
  const std::vector<Stream> streams = NumberedStreams("worker", kThreads);
  const ge::Recording run = ge::Record(ge::Options().Warmup(0).Passes(1), [&] {
    std::vector<std::thread> threads;
    threads.reserve(kThreads);
    for (const Stream& stream : streams) {
      threads.emplace_back([&] {
        for (std::size_t launch = 0; launch < kLaunches / kThreads; ++launch) Busy(stream);
      });
    }
    for (std::thread& thread : threads) thread.join();
  });
  EXPECT_EQ(run.Count(ge::Kernels()), kLaunches);
  EXPECT_EQ(run.Count(ge::Kernels().On("worker 7")), kLaunches / kThreads);
  const ge::detail::Pass& timed = ge::detail::RecordingAccess::TraceOf(run).passes.back();
  EXPECT_EQ(timed.ops.size(), kLaunches);
  EXPECT_GT(run.KernelTime().count(), 0);
}

GPU_TEST_F(Sturdy, GatesOpenWhileAForkedChildLives) {
  EXPECT_THAT(Hold([&] { Busy(a_); }), ge::IsAsync());
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  const ge::Recording run = Hold([&] {
    Busy(a_);
    Check(cudaStreamSynchronize(a_));
  });
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_THAT(run.Waits(),
              ElementsAre(WaitIn("cudaStreamSynchronize", ge::WaitKind::kSynchronize)));
}

GPU_TEST_F(Sturdy, SixtyFourStreamsKeepTheirOrderAndShowTheirWait) {
  const std::vector<Stream> streams = NumberedStreams("lane", 64);
  const auto fan_out = [&] {
    for (const Stream& stream : streams) {
      Busy(stream);
      Follow(a_, stream);
    }
    second<<<1, 1, 0, a_>>>(device_.data());
  };
  const ge::Recording run = ge::Record(fan_out);
  EXPECT_THAT(run, testing::AllOf(
                       ge::IsAsync(), ge::Count(ge::Kernels(), 65),
                       ge::HappensBefore(ge::Kernels("first"), ge::Kernels("second")),
                       ge::Independent(ge::Kernels().On("lane 0"), ge::Kernels().On("lane 63"))));
  std::uint32_t pageable = 0;
  const ge::Recording waiting = Hold([&] {
    fan_out();
    Check(cudaMemcpyAsync(&pageable, device_.data(), 4, cudaMemcpyDefault, streams.back()));
  });
  EXPECT_THAT(waiting.Waits(), ElementsAre(WaitSaying("lane 63", "pageable")));
}

GPU_TEST_F(Sturdy, BodyThatForksIsRecordedHoweverTheChildEnds) {
  enum class Ending : std::uint8_t { kQuick, kExec, kReturn, kThrow };
  for (const Ending ending : {Ending::kQuick, Ending::kExec, Ending::kReturn, Ending::kThrow}) {
    int status = 0;
    const ge::Recording run = ge::Record(ge::Options().Warmup(1).Passes(1), [&] {
      Busy(a_);
      const pid_t child = fork();
      if (child == 0 && ending == Ending::kQuick) _exit(0);
      if (child == 0 && ending == Ending::kExec) execlp("true", "true", nullptr);
      if (child == 0 && ending == Ending::kThrow) throw std::runtime_error("in the child");
      if (child == 0) return;
      waitpid(child, &status, 0);
      Busy(a_);
    });
    EXPECT_THAT(run, ge::Count(ge::Kernels(), 2));
    EXPECT_EQ(WIFEXITED(status) ? WEXITSTATUS(status) : -1,
              ending >= Ending::kReturn ? EXIT_FAILURE : 0);
  }
}

GPU_TEST_F(Sturdy, BodyThatThrowsOrNestsInAnyPassLeavesNoGateShut) {
  for (int fatal_run = 1; fatal_run <= 5; ++fatal_run) {
    for (const bool nests : {false, true}) {
      int runs = 0;
      const auto body = [&] {
        Busy(a_);
        if (++runs != fatal_run) return;
        if (nests) ge::Record([] {});
        throw std::runtime_error("the body gave up");
      };
      EXPECT_THAT(MessageOf<std::runtime_error>([&] { ge::Record(body); }),
                  Says(nests ? "cannot nest" : "gave up"));
      EXPECT_EQ(cudaStreamQuery(a_), cudaSuccess);
    }
  }
  EXPECT_THAT(ge::Record([&] { Busy(a_); }),
              testing::AllOf(ge::IsAsync(), ge::Count(ge::Kernels(), 1)));
}

}  // namespace
