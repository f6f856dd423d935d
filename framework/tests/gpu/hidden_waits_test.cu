// The hold at real sizes: an allowed wait hides no other, and no body hangs.
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "gpu/scene.cuh"
#include "support/command.h"
#include "support/planted_waits.h"

namespace {

using namespace std::chrono_literals;
using ge::Allow;
using ge::WaitKind;

__global__ void set_flag(volatile std::uint32_t* flag, long long after_nanoseconds) {
  for (const long long start = GpuNow(); GpuNow() - start < after_nanoseconds;) {
  }
  *flag = 1;
  __threadfence_system();
}

class Hidden : public Scene, public GpuApi {
 protected:
  Hidden() {
    for (std::size_t stream = 0; stream < kStreams; ++stream) streams_.emplace_back("pooled");
  }

  void Launch(std::size_t stream) override { Busy(streams_[stream]); }
  void LaunchFlagSetter(std::size_t stream) override {
    *Flag() = 0;
    set_flag<<<1, 1, 0, streams_[stream]>>>(Flag(), 3'000'000);
  }
  bool FlagIsSet() override { return *Flag() != 0; }
  void Record(std::size_t event, std::size_t stream) override {
    Check(cudaEventRecord(events_[event], streams_[stream]));
  }
  void WaitEvent(std::size_t stream, std::size_t event) override {
    Check(cudaStreamWaitEvent(streams_[stream], events_[event]));
  }
  bool IsDone(std::size_t event) override { return cudaEventQuery(events_[event]) == cudaSuccess; }
  void SyncStream(std::size_t stream) override { Check(cudaStreamSynchronize(streams_[stream])); }
  void SyncEvent(std::size_t event) override { Check(cudaEventSynchronize(events_[event])); }
  void SyncDevice() override { Check(cudaDeviceSynchronize()); }
  void DownloadToPageable(std::size_t stream) override {
    std::uint32_t word = 0;
    Check(cudaMemcpyAsync(&word, device_.data(), 4, cudaMemcpyDeviceToHost, streams_[stream]));
  }

  [[nodiscard]] volatile std::uint32_t* Flag() const { return pinned_.data() + 1; }
  void Spin() {
    while (!FlagIsSet()) std::this_thread::yield();
  }

  static std::vector<ge::Wait> BeyondOneSynchronise(const ge::Recording& run) {
    return run.Waits({Allow::Call("cuda*Synchronize").Times(1)});
  }
  static testing::Matcher<const ge::Wait&> OfKind(WaitKind kind) {
    return testing::Field("kind", &ge::Wait::kind, kind);
  }

  // Some settings count only if they are there when CUDA starts.
  static CommandResult InNewProcess(const std::string& setting, const std::string& test) {
    return RunCommand({"env", "-u", "CUDA_INJECTION64_PATH", setting, "timeout", "100",
                       std::filesystem::read_symlink("/proc/self/exe"), "--gtest_color=no",
                       "--gtest_filter=Hidden." + test});
  }

  std::vector<Stream> streams_;
  std::vector<Event> events_{kEvents};
};

GPU_TEST_F(Hidden, SpinAfterASynchroniseAmong32Streams) {
  for (const bool spins : {false, true}) {
    const ge::Recording run = Hold([&] {
      LaunchFlagSetter(0);
      for (std::size_t stream = 1; stream < kStreams; ++stream) Launch(stream);
      SyncStream(kStreams - 1);
      if (spins) Spin();
    });
    EXPECT_EQ(BeyondOneSynchronise(run).size(), spins ? 1U : 0U);
  }
}

GPU_TEST_F(Hidden, SpinAfterASynchroniseAmong32BusyStreams) {
  for (const bool spins : {false, true}) {
    const ge::Recording run = Hold([&] {
      LaunchFlagSetter(0);
      for (std::size_t stream = 1; stream < kStreams; ++stream)
        spin<<<1, 1, 0, streams_[stream]>>>(1'000'000);
      SyncStream(kStreams - 1);
      if (spins) Spin();
    });
    EXPECT_EQ(BeyondOneSynchronise(run).size(), spins ? 1U : 0U);
  }
}

GPU_TEST_F(Hidden, PollAfterASynchroniseAmong200Events) {
  const ge::Recording run = Hold([&] {
    for (std::size_t event = 0; event < kEvents; ++event) {
      Launch(0);
      Record(event, 0);
    }
    SyncEvent(kEvents - 2);
    while (!IsDone(kEvents - 1)) std::this_thread::yield();
  });
  EXPECT_THAT(BeyondOneSynchronise(run), ElementsAre(WaitIn("cudaEventQuery", WaitKind::kPoll)));
}

GPU_TEST_F(Hidden, SpinAfterAFullQueue) {
  const ge::Recording run = Hold([&] {
    LaunchFlagSetter(0);
    for (int launch = 0; launch < 1500; ++launch) Launch(1);
    Spin();
  });
  EXPECT_THAT(run.Waits({Allow::QueueFull()}), ElementsAre(OfKind(WaitKind::kHostCode)));
}

GPU_TEST_F(Hidden, AnotherThreadsCopyBesideADeviceSynchronise) {
  const ge::Recording run = Hold([&] {
    spin<<<1, 1>>>(20'000'000);
    std::thread loader(
        [&] { Check(cudaMemcpy(device_.data(), pinned_.data(), 4, cudaMemcpyDefault)); });
    std::this_thread::sleep_for(5ms);
    SyncDevice();
    loader.join();
  });
  EXPECT_THAT(BeyondOneSynchronise(run),
              ElementsAre(WaitSaying("cudaMemcpy", "on another thread")));
}

GPU_TEST_F(Hidden, SpinBesideAnotherThreadsSynchroniseOfTheSameWork) {
  const ge::Recording run = Hold([&] {
    LaunchFlagSetter(0);
    std::thread other([&] { SyncStream(0); });
    Spin();
    other.join();
  });
  EXPECT_THAT(BeyondOneSynchronise(run), ElementsAre(OfKind(WaitKind::kHostCode)));
}

GPU_TEST_F(Hidden, SlowLoopBesideAnotherThreadsSynchroniseIsAWaitIfTheGpuEndsIt) {
  for (const bool for_the_gpu : {false, true}) {
    const ge::Recording run = Hold([&] {
      std::atomic<bool> synchronised = false;
      LaunchFlagSetter(0);
      std::thread other([&] {
        SyncStream(0);
        synchronised = true;
      });
      while (!(for_the_gpu ? FlagIsSet() : synchronised.load())) {
        std::this_thread::sleep_for(40ms);
        Check(cudaGetLastError());
      }
      other.join();
    });
    EXPECT_EQ(BeyondOneSynchronise(run).size(), for_the_gpu ? 1U : 0U);
  }
}

GPU_TEST_F(Hidden, FutureThatAHostFunctionSets) {
  const ge::Recording run = Hold([&] {
    for (std::size_t stream = 0; stream < 8; ++stream) Launch(stream);
    std::promise<void> done;
    Check(cudaLaunchHostFunc(
        streams_[0], [](void* promise) { static_cast<std::promise<void>*>(promise)->set_value(); },
        &done));
    done.get_future().wait();
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaLaunchHostFunc", WaitKind::kHostCode)));
}

GPU_TEST_F(Hidden, AnyNumberOfHardwareQueues) {
  for (const std::string queues : {"1", "2", "32"}) {
    const CommandResult result =
        InNewProcess("CUDA_DEVICE_MAX_CONNECTIONS=" + queues, "Future*:Hidden.Poll*");
    EXPECT_EQ(result.status, 0) << queues << result.output;
  }
}

GPU_TEST_F(Hidden, HostFunctionsFillTheQueueEarly) {
  const ge::Recording run = Hold([&] {
    for (int round = 0; round < 100; ++round) {
      Launch(0);
      Check(cudaLaunchHostFunc(streams_[0], [](void* /*data*/) {}, nullptr));
    }
  });
  EXPECT_THAT(run.Waits(), ElementsAre(OfKind(WaitKind::kQueueFull)));
}

GPU_TEST_F(Hidden, ThreadThatRunsOnBesideTheBodyIsNamed) {
  std::atomic<bool> stop = false;
  std::thread background([&] {
    while (!stop) {
      Launch(1);
      SyncStream(1);
    }
  });
  const ge::Recording run = Hold([&] {
    Launch(0);
    std::this_thread::sleep_for(20ms);
  });
  stop = true;
  background.join();
  EXPECT_THAT(FailureOf(run, ge::IsAsync()), Says("cudaStreamSynchronize", "on another thread"));
}

GPU_TEST_F(Hidden, SleepJustLongerThanThePatienceOfOneRunIsNotBlamed) {
  Launch(0);
  const ge::Recording run = ge::Record(ge::Options().Once(), [&] {
    Launch(0);
    std::this_thread::sleep_for(1030ms);
    Launch(0);
  });
  EXPECT_THAT(MessageOf([&] { run.Waits(); }), Says("may be waiting or only slow"));
}

GPU_TEST_F(Hidden, LaunchBlockingIsNamed) {
  if (std::getenv("CUDA_LAUNCH_BLOCKING") == nullptr) {
    const CommandResult result = InNewProcess("CUDA_LAUNCH_BLOCKING=1", "LaunchBlockingIsNamed");
    EXPECT_THAT(result.output, Says("[  PASSED  ] 1 test"));
    return;
  }
  EXPECT_THAT(FailureOf(Hold([&] { Launch(0); }), ge::IsAsync()),
              Says("waits once", "CUDA_LAUNCH_BLOCKING is set"));
}

GPU_TEST_F(Hidden, DeadlockEndsWithWhereTheThreadsStand) {
  if (std::getenv("GPUEXPECT_TEST_MAY_EXIT") == nullptr) {
    const CommandResult result = InNewProcess("GPUEXPECT_TEST_MAY_EXIT=1", "Deadlock*");
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.output,
                Says("deadlocked", "is in cudaStreamSynchronize at hidden_waits_test.cu:"));
    return;
  }
  // Under the hold the host function starts late, when the body has taken the lock.
  std::mutex mutex;
  Hold([&] {
    Check(cudaLaunchHostFunc(
        streams_[0],
        [](void* held) { const std::scoped_lock lock(*static_cast<std::mutex*>(held)); }, &mutex));
    std::this_thread::sleep_for(20ms);
    const std::scoped_lock lock(mutex);
    SyncStream(0);
  });
  ADD_FAILURE() << "Record returned";
}

GPU_TEST_F(Hidden, SynchroniseInEveryFourthRunIsNoPass) {
  int runs = 0;
  const ge::Recording run = ge::Record(ge::Options().Warmup(1).Passes(8), [&] {
    Launch(0);
    if (++runs % 4 == 0) SyncStream(0);
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("cudaStreamSynchronize", "in some runs")));
  EXPECT_THAT(run, ge::IsAsync(Allow::Call("cudaStreamSynchronize").Times(1)));
}

// GPUEXPECT_TEST_SEEDS="FIRST COUNT" runs others.
GPU_TEST_F(Hidden, RandomProgramsShowTheirPlantedWaitAndNoOther) {
  unsigned first_seed = 1;
  unsigned count = 12;
  if (const char* seeds = std::getenv("GPUEXPECT_TEST_SEEDS"))
    std::istringstream(seeds) >> first_seed >> count;
  std::array<unsigned, 2> unjudged{};
  for (unsigned seed = first_seed; seed < first_seed + count; ++seed) {
    const PlantedProgram program(seed);
    for (const std::size_t planted : {0U, 1U}) {
      const ge::Recording run = Hold([&] { program.Run(*this, planted == 1); });
      try {
        EXPECT_THAT(BeyondOneSynchronise(run), testing::SizeIs(planted))
            << seed << ": " << program.Describe();
      } catch (const ge::CannotJudge& error) {
        ++unjudged.at(planted);
        std::cout << seed << ": " << program.Describe() << ": " << error.what() << '\n';
      }
    }
  }
  std::cout << "Of " << count << ", not judged: " << unjudged[1] << " with the wait, "
            << unjudged[0] << " without\n";
  EXPECT_LE(std::max(unjudged[0], unjudged[1]), (count + 19) / 20);
}

}  // namespace
