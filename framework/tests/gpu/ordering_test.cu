#include <cuda.h>

#include <thread>

#include "gpu/scene.cuh"

namespace {

class Ordering : public Scene {
 protected:
  void First(cudaStream_t stream) const { first<<<1, 1, 0, stream>>>(device_.data()); }
  void Second(cudaStream_t stream) const { second<<<1, 1, 0, stream>>>(device_.data()); }
  void Third(cudaStream_t stream) const { third<<<1, 1, 0, stream>>>(device_.data()); }

  const ge::Selector first_ = ge::Kernels("first");
  const ge::Selector second_ = ge::Kernels("second");
  const ge::Selector third_ = ge::Kernels("third");
  Stream blocking_a_{"blocking A", cudaStreamDefault};
  Stream blocking_b_{"blocking B", cudaStreamDefault};
};

GPU_TEST_F(Ordering, LaunchOnTheLegacyStreamOrdersBlockingStreams) {
  const auto record = [&](cudaStream_t between) {
    return Hold([&] {
      First(blocking_a_);
      Second(between);
      Third(blocking_b_);
    });
  };
  EXPECT_THAT(FailureOf(record(cudaStreamLegacy), ge::Independent(first_, third_)),
              Says("the legacy stream's implicit order: kernel second on the legacy default stream",
                   "in Ordering::Second()", "Pass a stream"));
  EXPECT_THAT(record(blocking_a_), ge::Independent(first_, third_));
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  EXPECT_THAT(record(nullptr), ge::Independent(first_, third_));
#else
  EXPECT_THAT(record(nullptr), ge::HappensBefore(first_, third_));
#endif
}

GPU_TEST_F(Ordering, LegacyStreamLeavesNonBlockingStreamsAlone) {
  const ge::Recording run = Hold([&] {
    First(a_);
    Second(cudaStreamLegacy);
  });
  EXPECT_THAT(run, ge::Independent(first_, second_));
}

GPU_TEST_F(Ordering, LegacyRulesForEventsAgreeWithTheGpu) {
  const Event never_recorded;
  const auto check = [&](const char* what, cudaStream_t slow, const auto& link, cudaStream_t next) {
    const ge::Recording run = ge::Record(ge::Options().Passes(5), [&] {
      spin<<<1, 1, 0, slow>>>(5'000'000);
      link();
      Second(next);
    });
    const bool ran_after = run.Overlap(ge::Kernels("spin"), second_) == 0;
    EXPECT_EQ(run.HappensBefore(ge::Kernels("spin"), second_).holds, ran_after) << what;
  };
  check("a record on a blocking stream", cudaStreamLegacy, [&] { Follow(a_, blocking_a_); }, a_);
  check("a record on the legacy stream", blocking_a_, [&] { Follow(a_, cudaStreamLegacy); }, a_);
  check("a wait on the legacy stream", a_, [&] { Follow(cudaStreamLegacy, a_); }, blocking_a_);
  check(
      "a record on the legacy stream between blocking streams", blocking_a_,
      [&] { Check(cudaEventRecord(event_, cudaStreamLegacy)); }, blocking_b_);
  check(
      "the legacy stream with no work, synchronised", blocking_a_,
      [&] { Check(cudaStreamSynchronize(cudaStreamLegacy)); }, a_);
  check(
      "an event of a blocking stream, synchronised", cudaStreamLegacy,
      [&] {
        Check(cudaEventRecord(event_, blocking_a_));
        Check(cudaEventSynchronize(event_));
      },
      a_);
  check(
      "a stream with only a wait, synchronised", a_,
      [&] {
        Follow(b_, a_);
        Check(cudaStreamSynchronize(b_));
      },
      c_);
  const auto synchronise_without_work = [&] {
    Check(cudaStreamWaitEvent(blocking_a_, never_recorded));
    Check(cudaEventRecord(event_, blocking_a_));
    Check(cudaStreamSynchronize(blocking_a_));
  };
  check("a blocking stream with no work, synchronised", cudaStreamLegacy, synchronise_without_work,
        a_);
}

GPU_TEST_F(Ordering, LateRecordMakesTheConsumerFollowUnrelatedWork) {
  const auto record = [&](bool late) {
    return Hold([&] {
      First(a_);
      if (!late) Check(cudaEventRecord(event_, a_));
      Second(a_);
      if (late) Check(cudaEventRecord(event_, a_));
      Check(cudaStreamWaitEvent(b_, event_));
      Third(b_);
    });
  };
  const std::string record_place = "cudaEventRecord on stream \"A\" at " + PLACE(-5);
  const std::string wait_place = "cudaStreamWaitEvent on stream \"B\" at " + PLACE(-5);
  EXPECT_THAT(FailureOf(record(true), ge::Independent(second_, third_)),
              Says(record_place, wait_place, "record the event earlier"));
  EXPECT_THAT(record(false),
              testing::AllOf(ge::Independent(second_, third_), ge::HappensBefore(first_, third_)));
}

GPU_TEST_F(Ordering, HostSynchronisationOrdersLaterWork) {
  const ge::Recording run = Hold([&] {
    First(a_);
    Check(cudaStreamSynchronize(a_));
    Second(b_);
    Check(cudaMemcpyAsync(pinned_.data(), device_.data(), 4, cudaMemcpyDefault, b_));
    Check(cudaEventRecord(event_, b_));
    Check(cudaEventSynchronize(event_));
    Third(c_);
  });
  EXPECT_THAT(run, ge::HappensBefore(first_, second_));
  EXPECT_THAT(run, ge::HappensBefore(ge::Copies(), third_));
  EXPECT_THAT(run, Not(ge::HappensBefore(third_, first_)));
}

GPU_TEST_F(Ordering, SuccessfulQueryOrdersLaterWork) {
  const ge::Recording run = Hold([&] {
    First(a_);
    Check(cudaEventRecord(event_, a_));
    (void)cudaEventQuery(event_);
    Second(b_);
    while (cudaEventQuery(event_) == cudaErrorNotReady) std::this_thread::yield();
    Third(c_);
  });
  EXPECT_THAT(run, ge::Independent(first_, second_));
  EXPECT_THAT(run, ge::HappensBefore(first_, third_));
}

GPU_TEST_F(Ordering, HandlesThatAreHandedOutAgainCarryNoOrder) {
  const ge::Recording run = Hold([&] {
    {
      const Stream stream("old");
      First(stream);
      Check(cudaEventRecord(Event(), stream));
    }
    const Stream stream("new");
    Check(cudaStreamWaitEvent(stream, Event()));
    Second(stream);
  });
  EXPECT_THAT(run, ge::Independent(ge::Kernels().On("old"), ge::Kernels().On("new")));
}

GPU_TEST_F(Ordering, EventsOrderThreadsButEachHasItsOwnDefaultStream) {
  const ge::Recording run = Hold([&] {
    First(cudaStreamPerThread);
    Check(cudaEventRecord(event_, cudaStreamPerThread));
    std::thread([&] {
      Second(cudaStreamPerThread);
      Check(cudaStreamWaitEvent(cudaStreamPerThread, event_));
      Third(cudaStreamPerThread);
    }).join();
  });
  EXPECT_THAT(run, ge::Independent(first_, second_));
  EXPECT_THAT(run, ge::HappensBefore(first_, third_));
}

GPU_TEST_F(Ordering, WaitValueCannotBeJudged) {
  const auto wait_value = DriverFunction<decltype(&cuStreamWaitValue32)>("cuStreamWaitValue32");
  const ge::Recording run = Hold([&] {
    First(a_);
    EXPECT_EQ(
        wait_value(b_, reinterpret_cast<CUdeviceptr>(device_.data()), 1, CU_STREAM_WAIT_VALUE_EQ),
        CUDA_SUCCESS);
    Second(b_);
  });
  EXPECT_THAT(MessageOf([&] { run.HappensBefore(first_, second_); }),
              Says("cuStreamWaitValue32 at ordering_test.cu:"));
}

GPU_TEST_F(Ordering, FreeIsAWaitButNoGuarantee) {
  const ge::Recording run = Hold([&] {
    First(a_);
    {
      const DeviceArray<char> scratch(256);
    }
    Second(b_);
  });
  EXPECT_THAT(run, Not(ge::HappensBefore(first_, second_)));
  EXPECT_THAT(FailureOf(run, ge::Independent(first_, second_)),
              Says("the host waits between", "cudaFree"));
}

GPU_TEST_F(Ordering, PlainUploadIsFinishedOnReturnOnlyFromPinnedMemory) {
  const std::vector<std::uint32_t> pageable(kWords);
  const auto record = [&](const void* source) {
    return Hold([&] {
      Check(cudaMemcpy(device_.data(), source, device_.bytes(), cudaMemcpyHostToDevice));
      First(a_);
    });
  };
  EXPECT_THAT(FailureOf(record(pageable.data()), ge::HappensBefore(ge::Copies(), first_)),
              Says("can return before the data has arrived"));
  EXPECT_THAT(record(pinned_.data()), ge::HappensBefore(ge::Copies(), first_));
}

}  // namespace
