// The held pass under awkward bodies: it finds every wait, invents none and never hangs.
#include <atomic>
#include <future>
#include <stdexcept>
#include <thread>

#include "gpu/scene.cuh"

namespace lib {

std::uint32_t output_size(cudaStream_t stream, const std::uint32_t* pinned) {
  Check(cudaStreamSynchronize(stream));
  return *pinned;
}

}  // namespace lib

namespace {

using ge::Allow;
using ge::WaitKind;

class Holding : public Scene {
 protected:
  void Download(cudaStream_t stream) {
    std::uint32_t word = 0;
    Check(cudaMemcpyAsync(&word, device_.data(), 4, cudaMemcpyDeviceToHost, stream));
  }
};

GPU_TEST_F(Holding, AllowancesGoByCallFunctionAndRange) {
  const ge::Recording run = Hold([&] {
    for (int round = 0; round < 2; ++round) {
      Busy(a_);
      nvtxRangePushA("sizing");
      lib::output_size(a_, pinned_.data());
      nvtxRangePop();
    }
  });
  EXPECT_THAT(run, ge::IsAsync(Allow::Call("cudaStreamSynchronize")));
  EXPECT_THAT(run, ge::IsAsync(Allow::In("lib::output_size")));
  EXPECT_THAT(run, ge::IsAsync(Allow::In("sizing").Times(2)));
  EXPECT_THAT(run, Not(ge::IsAsync(Allow::Call("cudaStreamSynchronize").Times(1))));
  EXPECT_THAT(run, Not(ge::IsAsync(Allow::In("lib::input_size"))));
}

GPU_TEST_F(Holding, AllowedWaitOnOneStreamHidesNoneOnAnother) {
  const ge::Recording run = Hold([&] {
    Busy(a_);
    Busy(b_);
    Busy(c_);
    Check(cudaEventRecord(event_, c_));
    Check(cudaStreamSynchronize(a_));
    Download(b_);
    while (cudaEventQuery(event_) == cudaErrorNotReady) std::this_thread::yield();
  });
  EXPECT_THAT(run.Waits({Allow::Call("cudaStreamSynchronize")}),
              ElementsAre(WaitSaying("cudaMemcpyAsync", "stream \"B\""),
                          WaitSaying("cudaEventQuery", "stream \"C\"")));
}

GPU_TEST_F(Holding, StreamThatWasWaitedForStaysReadyAndAddsNoWait) {
  const ge::Recording run = Hold([&] {
    Busy(a_);
    Check(cudaEventRecord(event_, a_));
    Check(cudaStreamWaitEvent(b_, event_));
    Busy(b_);
    Check(cudaStreamSynchronize(b_));
    Check(cudaStreamQuery(a_));
    Check(cudaStreamQuery(b_));
    Download(b_);
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaStreamSynchronize", WaitKind::kSynchronize)));
}

GPU_TEST_F(Holding, WaitAfterAFullQueueIsFound) {
  const ge::Recording run = Hold([&] {
    for (int launch = 0; launch < 1100; ++launch) Busy(a_);
    Download(a_);
  });
  EXPECT_THAT(run.Waits({Allow::QueueFull()}),
              ElementsAre(WaitIn("cudaMemcpyAsync", WaitKind::kPageableCopy)));
}

GPU_TEST_F(Holding, EveryWaitOfALoopIsCounted) {
  const ge::Recording run = Hold([&] {
    for (int round = 0; round < 20; ++round) {
      Busy(a_);
      Download(a_);
    }
  });
  EXPECT_EQ(run.Waits().size(), 20U);
}

GPU_TEST_F(Holding, SpinOnMappedMemoryIsAWait) {
  const ge::Recording run = Hold([&] {
    volatile std::uint32_t& flag = *pinned_.data();
    flag = 0;
    first<<<1, 1, 0, a_>>>(pinned_.data());
    while (flag == 0) std::this_thread::yield();
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaLaunchKernel", WaitKind::kHostCode)));
}

GPU_TEST_F(Holding, WaitOnOneThreadIsNotBlamedOnAnother) {
  const ge::Recording run = Hold([&] {
    std::atomic<bool> freed = false;
    std::thread launcher([&] {
      for (int launch = 0; launch < 20 && !freed; ++launch) {
        Busy(b_);
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
    });
    Busy(a_);
    {
      const DeviceArray<char> scratch(256);
    }
    freed = true;
    launcher.join();
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaFree", WaitKind::kFree)));
}

GPU_TEST_F(Holding, PerThreadStreamOfAnotherThreadIsHeld) {
  const ge::Recording run = Hold([&] {
    std::async(std::launch::async, [&] {
      Busy(cudaStreamPerThread);
      Download(cudaStreamPerThread);
    }).get();
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("the per-thread default stream", "pageable")));
}

GPU_TEST_F(Holding, SynchronisesAmongMoreStreamsThanHardwareQueues) {
  std::vector<Stream> streams;
  streams.reserve(64);
  for (int stream = 0; stream < 64; ++stream) streams.emplace_back("pooled");
  const ge::Recording run = Hold([&] {
    for (const Stream& stream : streams) Busy(stream);
    for (auto stream = streams.rbegin(); stream != streams.rend(); ++stream) {
      Check(cudaStreamSynchronize(*stream));
    }
  });
  EXPECT_THAT(run, ge::IsAsync(Allow::Call("cudaStreamSynchronize").Times(64)));
}

GPU_TEST_F(Holding, GraphCapturedInTheBodyGetsNoGate) {
  const ge::Recording run = Hold([&] {
    cudaGraph_t graph = nullptr;
    Check(cudaStreamBeginCapture(a_, cudaStreamCaptureModeGlobal));
    Check(cudaEventRecord(event_, a_));
    Check(cudaStreamWaitEvent(b_, event_));
    Busy(b_);
    Check(cudaEventRecord(event_, b_));
    Check(cudaStreamWaitEvent(a_, event_));
    Busy(a_);
    Check(cudaStreamEndCapture(a_, &graph));
    std::size_t nodes = 0;
    Check(cudaGraphGetNodes(graph, nullptr, &nodes));
    EXPECT_EQ(nodes, 2U);
    Check(cudaGraphDestroy(graph));
    Busy(a_);
  });
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::Count(ge::Kernels(), 1));
}

GPU_TEST_F(Holding, BodyThatThrowsLeavesNoGateShut) {
  int runs = 0;
  const auto body = [&] {
    Busy(a_);
    if (++runs == 3) throw std::logic_error("from the held pass");
  };
  EXPECT_EQ(MessageOf<std::logic_error>([&] { Hold(body); }), "from the held pass");
  EXPECT_EQ(cudaStreamQuery(a_), cudaSuccess);
  EXPECT_THAT(Hold(body), ge::IsAsync());
}

GPU_TEST_F(Holding, NestedRecordIsRefused) {
  EXPECT_THAT(MessageOf<ge::Error>([&] { Hold([&] { Hold([&] { Busy(a_); }); }); }),
              Says("cannot nest"));
}

GPU_TEST_F(Holding, BodyWithNoCudaCallCannotBeJudged) {
  EXPECT_THAT(MessageOf([] { Hold([] {}).Waits(); }), Says("the body made no CUDA call"));
}

}  // namespace
