// Bodies that leak or wait in some of their runs only, and polls that one run does not show.
#include "gpu/scene.cuh"

namespace {

__global__ void publish(volatile std::uint32_t* word, std::uint32_t value) { *word = value; }

class SomeRuns : public Scene {
 protected:
  // Returns whether this run is one of every so many.
  bool Step(std::uint32_t period) {
    publish<<<1, 1, 0, a_>>>(pinned_.data(), ++runs_);
    return runs_ % period == 0;
  }

  std::uint32_t runs_ = 0;
};

GPU_TEST_F(SomeRuns, BlockThatIsKeptIsALeakAndOneThatIsFreedLaterIsNot) {
  std::vector<void*> blocks;
  const ge::Recording leaky = ge::Record([&] {
    if (Step(10)) Check(cudaMalloc(&blocks.emplace_back(), 4096));
  });
  EXPECT_THAT(FailureOf(leaky, ge::NoLeaks()), Says("4 KiB from cudaMalloc at " + PLACE(-2)));
  const auto free_all = [&] {
    for (void* block : std::exchange(blocks, {})) Check(cudaFree(block));
  };
  const ge::Recording tidy = ge::Record([&] {
    if (Step(4)) free_all();
    Check(cudaMalloc(&blocks.emplace_back(), 4096));
  });
  EXPECT_THAT(tidy, ge::NoLeaks());
  free_all();
}

GPU_TEST_F(SomeRuns, PollIsAWait) {
  const ge::Recording run = ge::Record([&] {
    for (const bool polls = Step(10); polls && cudaStreamQuery(a_) == cudaErrorNotReady;) {
    }
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaStreamQuery", ge::WaitKind::kPoll)));
}

GPU_TEST_F(SomeRuns, SpinIsAWait) {
  const volatile std::uint32_t* word = pinned_.data();
  const ge::Recording run = ge::Record([&] {
    for (const bool spins = Step(4); spins && *word != runs_;) {
    }
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("host code after", "in some runs")));
}

GPU_TEST_F(SomeRuns, PollThatGivesUpIsAWait) {
  const ge::Recording run = Hold([&] {
    Busy(a_);
    for (int tries = 20; tries > 0 && cudaStreamQuery(a_) == cudaErrorNotReady;) --tries;
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaStreamQuery", ge::WaitKind::kPoll)));
}

GPU_TEST_F(SomeRuns, PollForTheLastRunsWorkIsAWaitAndOneLookIsNot) {
  const auto record = [&](bool loops) {
    return Hold([&] {
      while (cudaEventQuery(event_) == cudaErrorNotReady && loops) {
      }
      Busy(a_);
      Check(cudaEventRecord(event_, a_));
    });
  };
  EXPECT_THAT(record(true).Waits(), ElementsAre(WaitIn("cudaEventQuery", ge::WaitKind::kPoll)));
  EXPECT_THAT(record(false), ge::IsAsync());
}

}  // namespace
