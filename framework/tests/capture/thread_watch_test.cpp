#include "capture/hold/thread_watch.h"

#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "capture/hold/patience.h"

namespace gpuexpect::detail {
namespace {

// One thread, whose use of the CPU the test decides.
class WatchedThread : public testing::Test {
 protected:
  enum class State : std::uint8_t { kRuns, kWaitsForACore, kSleeps };
  static constexpr std::uint32_t kThread = 7;

  WatchedThread() {
    const auto cpu_time = [this] { return std::optional(cpu_time_); };
    watch_.Add(kThread, {cpu_time, [this] { return state_ != State::kSleeps; }}, now_);
  }

  void Spend(int milliseconds, State state) {
    state_ = state;
    for (int tick = 0; tick < milliseconds; ++tick) {
      if (state == State::kRuns) cpu_time_ += kMillisecond;
      watch_.Sample(now_ += kMillisecond);
    }
  }
  void Poll(int rounds, int milliseconds_between) {
    for (int round = 0; round < rounds; ++round) {
      Spend(milliseconds_between, State::kSleeps);
      Spend(1, State::kRuns);
    }
  }
  bool Begin() { return watch_.Begin({}, 50 * kMillisecond); }

  State state_ = State::kRuns;
  Nanos cpu_time_ = 0;
  Nanos now_ = 0;
  ThreadWatch watch_;
};

TEST_F(WatchedThread, SpinnerThatWaitsForACoreIsStillSpinning) {
  Spend(60, State::kRuns);
  Spend(40, State::kWaitsForACore);
  ASSERT_TRUE(Begin());
  watch_.NoteWorkDone();
  Spend(40, State::kWaitsForACore);
  EXPECT_EQ(watch_.ChangedThread(), std::nullopt);
  EXPECT_TRUE(watch_.NeedsMoreTime());
  Spend(1, State::kRuns);
  Spend(30, State::kSleeps);
  EXPECT_FALSE(watch_.NeedsMoreTime());
  EXPECT_EQ(watch_.ChangedThread(), kThread);
}

TEST_F(WatchedThread, LateSampleIsNoRest) {
  Spend(60, State::kRuns);
  now_ += 40 * kMillisecond;
  Spend(1, State::kRuns);
  ASSERT_TRUE(Begin());
  watch_.NoteWorkDone();
  Spend(30, State::kRuns);
  EXPECT_FALSE(watch_.NeedsMoreTime());
  EXPECT_EQ(watch_.ChangedThread(), std::nullopt);
}

TEST_F(WatchedThread, LoopWithSleepsOfAnyLengthIsWatchedUntilItGoesOnOrStops) {
  for (const int sleep : {15, 30, 70, 400}) {
    for (const bool stops : {false, true}) {
      SCOPED_TRACE(sleep);
      Spend(1, State::kRuns);
      Poll(4, sleep);
      ASSERT_TRUE(Begin());
      watch_.NoteWorkDone();
      Poll(1, sleep);
      EXPECT_TRUE(watch_.NeedsMoreTime());
      stops ? Spend(3 * sleep, State::kSleeps) : Poll(1, sleep);
      EXPECT_FALSE(watch_.NeedsMoreTime());
      EXPECT_EQ(watch_.ChangedThread().has_value(), stops);
      watch_.End();
    }
  }
}

TEST_F(WatchedThread, LoopThatBacksOffHasNotStopped) {
  for (const int sleep : {16, 32}) Poll(1, sleep);
  ASSERT_TRUE(Begin());
  watch_.NoteWorkDone();
  for (const int sleep : {64, 128}) {
    Spend(sleep, State::kSleeps);
    EXPECT_TRUE(watch_.NeedsMoreTime());
    Spend(1, State::kRuns);
  }
  EXPECT_FALSE(watch_.NeedsMoreTime());
  EXPECT_EQ(watch_.ChangedThread(), std::nullopt);
}

TEST_F(WatchedThread, OneSleepOrSleepsThatReleasesEndedAreNoLoop) {
  Poll(1, 80);
  for (int release = 0; release < 3; ++release) {
    Spend(100, State::kSleeps);
    watch_.NoteRelease();
    Spend(1, State::kRuns);
  }
  Spend(100, State::kSleeps);
  ASSERT_TRUE(Begin());
  watch_.NoteWorkDone();
  Spend(300, State::kSleeps);
  EXPECT_EQ(watch_.ChangedThread(), std::nullopt);
}

TEST_F(WatchedThread, SleeperHasWokenAsSoonAsItWaitsForACore) {
  Spend(100, State::kSleeps);
  ASSERT_TRUE(Begin());
  Spend(30, State::kSleeps);
  EXPECT_EQ(watch_.ChangedThread(), std::nullopt);
  Spend(1, State::kWaitsForACore);
  EXPECT_EQ(watch_.ChangedThread(), kThread);
}

TEST(ThreadProbe, TellsRunningFromSleepingWhateverTheThreadsName) {
  EXPECT_TRUE(ProbeOfThisThread().is_runnable());
  std::promise<ThreadProbe> made;
  std::promise<void> wake;
  std::thread sleeper([&] {
    pthread_setname_np(pthread_self(), "a) R\n");
    made.set_value(ProbeOfThisThread());
    wake.get_future().wait();
  });
  const ThreadProbe probe = made.get_future().get();
  bool slept = false;
  for (int attempt = 0; attempt < 10'000 && !slept; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    slept = !probe.is_runnable();
  }
  wake.set_value();
  sleeper.join();
  EXPECT_TRUE(slept);
}

}  // namespace
}  // namespace gpuexpect::detail
