// Each missing wait is named by the matchers and exposed by a delay, and its fixed form is not.
#include "gpu/scene.cuh"

namespace {

namespace experimental = gpuexpect::experimental;

constexpr std::uint32_t kProduced = 0x01010101;

__global__ void produce(std::uint32_t* data) { data[0] = kProduced; }
__global__ void consume(const std::uint32_t* data, std::uint32_t* result) { *result = data[0]; }

class MissingWait : public Scene {
 protected:
  void Produce(cudaStream_t stream) const { produce<<<1, 1, 0, stream>>>(device_.data()); }
  void Consume(cudaStream_t stream) const {
    consume<<<1, 1, 0, stream>>>(device_.data(), pinned_.data());
  }

  // `enqueue(fixed)` must leave kProduced in the result by the time stream `last` is done.
  template <typename Enqueue>
  void ExpectExposed(const Enqueue& enqueue, cudaStream_t last, const char* culprit) {
    const ge::Options options = ge::Options().BeforeEach([&] {
      Check(cudaMemset(device_.data(), 0, device_.bytes()));
      *pinned_.data() = 0;
    });
    const auto delay = [&](bool fixed) {
      return experimental::DelayEachStream(options, [&] {
        enqueue(fixed);
        Check(cudaStreamSynchronize(last));
        return *pinned_.data() == kProduced;
      });
    };
    const experimental::DelayReport faulty = delay(false);
    EXPECT_THAT(faulty, Not(experimental::SurvivesEveryDelay()));
    EXPECT_THAT(faulty.breaking_streams, ElementsAre(culprit)) << faulty.explanation;
    EXPECT_THAT(faulty.explanation, Says("missing_waits_test.cu:"));
    EXPECT_THAT(delay(true), experimental::SurvivesEveryDelay());
  }

  template <typename Enqueue>
  static std::string OrderFailure(const Enqueue& enqueue,
                                  const ge::Selector& producer = ge::Kernels("produce")) {
    const ge::RecordingMatcher ordered = ge::HappensBefore(producer, ge::Kernels("consume"));
    EXPECT_THAT(Hold([&] { enqueue(true); }), ordered);
    return FailureOf(Hold([&] { enqueue(false); }), ordered);
  }
};

GPU_TEST_F(MissingWait, WaitBeforeTheRecord) {
  const auto enqueue = [&](bool fixed) {
    for (const bool producers_turn : {fixed, !fixed}) {
      if (producers_turn) {
        Produce(a_);
        Check(cudaEventRecord(event_, a_));
      } else {
        Check(cudaStreamWaitEvent(b_, event_));
        Consume(b_);
      }
    }
  };
  EXPECT_THAT(OrderFailure(enqueue), Says("The wait came before the record"));
  ExpectExposed(enqueue, b_, "stream \"A\"");
}

GPU_TEST_F(MissingWait, FirstWaitOfALoopOnAFreshEventIsFine) {
  const ge::Recording run = Hold([&] {
    const Event consumed;
    for (int round = 0; round < 3; ++round) {
      Check(cudaStreamWaitEvent(a_, consumed));
      Produce(a_);
      Follow(b_, a_);
      Consume(b_);
      Check(cudaEventRecord(consumed, b_));
    }
  });
  EXPECT_THAT(run, ge::HappensBeforePairwise(ge::Kernels("produce"), ge::Kernels("consume")));
  EXPECT_THAT(run, ge::HappensBeforePairwise(ge::Kernels("consume"), ge::Kernels("produce"), 1));
}

GPU_TEST_F(MissingWait, RecordReplaced) {
  const Event second_event;
  const auto enqueue = [&](bool fixed) {
    cudaEvent_t for_b = fixed ? second_event : event_;
    Produce(a_);
    Check(cudaEventRecord(event_, a_));
    second<<<1, 1, 0, b_>>>(device_.data());
    Check(cudaEventRecord(for_b, b_));
    Check(cudaStreamWaitEvent(c_, event_));
    Check(cudaStreamWaitEvent(c_, for_b));
    Consume(c_);
  };
  EXPECT_THAT(OrderFailure(enqueue), Says("The record was replaced", "on stream \"B\""));
  ExpectExposed(enqueue, c_, "stream \"A\"");
}

GPU_TEST_F(MissingWait, PlainPageableUploadAtAnySize) {
  const std::vector<char> pageable(std::size_t{4} << 20U);
  const DeviceArray<char> target(pageable.size());
  for (const std::size_t bytes : {std::size_t{4}, pageable.size()}) {
    const auto enqueue = [&](bool fixed) {
      Check(fixed ? cudaMemcpyAsync(target.data(), pageable.data(), bytes, cudaMemcpyDefault, a_)
                  : cudaMemcpy(target.data(), pageable.data(), bytes, cudaMemcpyDefault));
      Consume(a_);
    };
    EXPECT_THAT(OrderFailure(enqueue, ge::Copies()), Says("at any size"));
  }
}

GPU_TEST_F(MissingWait, MemsetOnAnotherStream) {
  const auto enqueue = [&](bool fixed) {
    Check(cudaMemsetAsync(device_.data(), 1, 4, a_));
    if (fixed) Follow(b_, a_);
    Consume(b_);
  };
  EXPECT_THAT(OrderFailure(enqueue, ge::Memsets()), Says("Nothing links the two"));
  ExpectExposed(enqueue, b_, "stream \"A\"");
}

GPU_TEST_F(MissingWait, PoolStreamNeverJoined) {
  const auto enqueue = [&](bool fixed) {
    Produce(a_);
    Follow(b_, a_);
    Consume(b_);
    if (fixed) Follow(a_, b_);
  };
  ExpectExposed(enqueue, a_, "stream \"B\"");
}

GPU_TEST_F(MissingWait, ResultsThatAreAlwaysWrongCannotBeJudged) {
  const auto body = [&] {
    Produce(a_);
    return false;
  };
  EXPECT_THAT(MessageOf([&] { experimental::DelayEachStream({}, body); }),
              Says("no stream stands out"));
}

}  // namespace
