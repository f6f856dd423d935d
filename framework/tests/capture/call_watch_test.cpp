// What an audit makes of scripted calls.
#include "capture/audit/call_watch.h"

#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "capture/audit/unfreed_blocks.h"
#include "gtest/audit_listener.h"
#include "support/expectations.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr CUdeviceptr kPageable = 0x100;
constexpr CUdeviceptr kPinned = 0x200;
constexpr CUdeviceptr kDevice = 0x3000;
constexpr CUdeviceptr kManaged = 0x5000;
constexpr CUdeviceptr kCapturingStream = 0x2000;

bool pageable_is_registered = false;

MemoryKind KindOf(CUdeviceptr address) {
  if (address == kPageable)
    return pageable_is_registered ? MemoryKind::kPinned : MemoryKind::kPageable;
  if (address == kManaged) return MemoryKind::kManaged;
  return address == kPinned ? MemoryKind::kPinned : MemoryKind::kDevice;
}

void* AsPointer(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool Captures(CUstream stream) { return stream == AsPointer(kCapturingStream); }

class Watched : public testing::Test {
 protected:
  explicit Watched(AuditRules rules = {AuditRule::kWait, AuditRule::kDefaultStream,
                                       AuditRule::kPageableCopy, AuditRule::kLeak})
      : watch_({std::move(rules), [] { return StaticInitializerDepth() > 0; }},
               {&KindOf, &Captures}) {
    watch_.Begin();
  }

  void Announce(CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* name,
                const void* parameters, const std::function<void()>& inside) {
    CUpti_CallbackData data{};
    data.functionName = name;
    data.functionParams = parameters;
    data.functionReturnValue = &result_;
    for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
      data.callbackSite = site;
      watch_.OnApiCall(domain, id, data);
      if (site == CUPTI_API_ENTER && inside) inside();
    }
  }
  template <typename Parameters>
  void Driver(CUpti_CallbackId id, const char* name, Parameters parameters) {
    Announce(CUPTI_CB_DOMAIN_DRIVER_API, id, name, &parameters, nullptr);
  }
  void Runtime(const char* name, const std::function<void()>& inside) {
    Announce(CUPTI_CB_DOMAIN_RUNTIME_API, 0, name, nullptr, inside);
  }

  // Since the last time, each as "rule call": the rules that were broken, or else those avoided.
  std::vector<std::string> Seen(bool avoided = false) {
    std::vector<std::string> texts;
    for (const Sighting& sighting : watch_.End()) {
      if (sighting.avoided == avoided)
        texts.push_back(std::string(Word(sighting.rule)) + " " + sighting.call.name.str());
    }
    watch_.Begin();
    return texts;
  }

  CallWatch watch_;
  CUresult result_ = CUDA_SUCCESS;
  CUstream stream_ = static_cast<CUstream>(AsPointer(0x1000));
};

#define DRIVER(function, ...) \
  Driver(CUPTI_DRIVER_TRACE_CBID_##function, #function, function##_params{__VA_ARGS__})

TEST_F(Watched, SynchroniseIsAWaitOfTheOutermostCallAndAQueryIsNone) {
  Runtime("cudaStreamSynchronize", [&] { DRIVER(cuStreamSynchronize, stream_); });
  DRIVER(cuStreamQuery, stream_);
  EXPECT_THAT(Seen(), ElementsAre("wait cudaStreamSynchronize"));
  EXPECT_THAT(Seen(), IsEmpty());
}

TEST_F(Watched, OnlyTheLegacyDefaultStreamCountsAndWhetherItIsReadyDoesNot) {
  DRIVER(cuMemsetD8Async_ptsz, kDevice, 0, 4, nullptr);
  DRIVER(cuMemsetD8Async, kDevice, 0, 4, stream_);
  EXPECT_THAT(Seen(), IsEmpty());
  DRIVER(cuMemsetD8Async_ptsz, kDevice, 0, 4, CU_STREAM_LEGACY);
  result_ = CUDA_ERROR_NOT_READY;
  DRIVER(cuStreamQuery, nullptr);
  result_ = CUDA_ERROR_INVALID_VALUE;
  DRIVER(cuStreamSynchronize, nullptr);
  EXPECT_THAT(Seen(), UnorderedElementsAre("default-stream cuMemsetD8Async",
                                           "default-stream cuStreamQuery"));
}

TEST_F(Watched, CopyIsJudgedByItsMemoryInEveryShape) {
  DRIVER(cuMemcpyAsync, kPinned, kDevice, 4, stream_);
  DRIVER(cuMemcpyDtoD_v2_ptds, kDevice, kDevice, 4);
  EXPECT_THAT(Seen(), IsEmpty());
  DRIVER(cuMemcpyHtoDAsync_v2, kDevice, AsPointer(kPageable), 4, stream_);
  EXPECT_THAT(Seen(), ElementsAre("pageable-copy cuMemcpyHtoDAsync"));
  DRIVER(cuMemcpyDtoH_v2_ptds, AsPointer(kPinned), kDevice, 4);
  EXPECT_THAT(Seen(), ElementsAre("wait cuMemcpyDtoH"));

  CUDA_MEMCPY3D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization): set below.
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.dstDevice = kPageable;
  DRIVER(cuMemcpy3DAsync_v2, &copy, stream_);
  EXPECT_THAT(Seen(), ElementsAre("wait cuMemcpy3DAsync", "pageable-copy cuMemcpy3DAsync"));

  const std::array sources{kDevice, kPageable};
  const std::array destinations{kDevice, kDevice};
  const std::array<const void*, 8> batch{destinations.data(),
                                         sources.data(),
                                         nullptr,
                                         AsPointer(2),
                                         nullptr,
                                         nullptr,
                                         nullptr,
                                         stream_};
  Driver(796, "cuMemcpyBatchAsync_v2", batch);
  EXPECT_THAT(Seen(), ElementsAre("pageable-copy cuMemcpyBatchAsync"));
}

TEST_F(Watched, KindOfAnAddressIsAskedAgainAfterACallThatMayChangeIt) {
  pageable_is_registered = true;
  DRIVER(cuMemcpyAsync, kPageable, kDevice, 4, stream_);
  DRIVER(cuMemcpyAsync, kPageable, kDevice + 4, 4, stream_);
  Runtime("cudaHostUnregister", [] { pageable_is_registered = false; });
  DRIVER(cuMemcpyHtoDAsync_v2, kDevice, AsPointer(kPageable), 4, stream_);
  DRIVER(cuMemcpyDtoHAsync_v2, AsPointer(kPinned), kDevice, 4, stream_);
  EXPECT_THAT(Seen(), ElementsAre("pageable-copy cuMemcpyHtoDAsync"));
}

TEST_F(Watched, DownloadDoesNotWaitOnTheStreamThatCapturesWhicheverThreadAsks) {
  auto* const capturing = static_cast<CUstream>(AsPointer(kCapturingStream));
  DRIVER(cuStreamBeginCapture_v2, capturing, CU_STREAM_CAPTURE_MODE_GLOBAL);
  std::thread([&] { DRIVER(cuMemcpyAsync, kPageable, kDevice, 4, capturing); }).join();
  DRIVER(cuMemcpyDtoHAsync_v2, AsPointer(kPageable), kDevice, 4, stream_);
  EXPECT_THAT(Seen(), UnorderedElementsAre("pageable-copy cuMemcpyAsync", "wait cuMemcpyDtoHAsync",
                                           "pageable-copy cuMemcpyDtoHAsync"));
  EXPECT_TRUE(watch_.HasOpenCapture());
  DRIVER(cuStreamEndCapture, capturing, nullptr);
  EXPECT_FALSE(watch_.HasOpenCapture());
}

TEST_F(Watched, CaptureThatFailsToBeginLeavesTheOpenOneOpen) {
  DRIVER(cuStreamBeginCapture_v2, stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
  result_ = CUDA_ERROR_ILLEGAL_STATE;
  DRIVER(cuStreamBeginCapture_v2, stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_TRUE(watch_.HasOpenCapture());
  DRIVER(cuStreamEndCapture, stream_, nullptr);
  DRIVER(cuStreamBeginCapture_v2, stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_FALSE(watch_.HasOpenCapture());
}

TEST_F(Watched, BlockingCallWaitsOnManagedAndPinnedMemoryAndUnloadingAlways) {
  DRIVER(cuMemsetD8_v2_ptds, kDevice, 0, 4);
  DRIVER(cuMemsetD8Async, kManaged, 0, 4, stream_);
  DRIVER(cuMemcpyDtoDAsync_v2, kManaged, kDevice, 4, stream_);
  EXPECT_THAT(Seen(), IsEmpty());
  DRIVER(cuMemsetD16_v2_ptds, kPinned, 0, 4);
  DRIVER(cuMemsetD32_v2_ptds, kManaged, 0, 4);
  DRIVER(cuMemcpyDtoD_v2_ptds, kManaged, kDevice, 4);
  DRIVER(cuLibraryUnload, nullptr);
  EXPECT_THAT(Seen(), UnorderedElementsAre("wait cuMemsetD16", "wait cuMemsetD32",
                                           "wait cuMemcpyDtoD", "wait cuLibraryUnload"));
}

#if CUPTI_API_VERSION >= 130000
TEST_F(Watched, EachCopyOfABatchWaitsAsItsOwnAccessOrderSays) {
  std::array sources{kDevice, kDevice, kPinned};
  std::array destinations{kPageable, kPinned, kDevice};
  std::array<std::size_t, 3> sizes{4, 4, 4};
  std::array<std::size_t, 2> firsts{0, 2};
  std::array attributes{CUmemcpyAttributes{CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, {}, {}, 0},
                        CUmemcpyAttributes{CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL, {}, {}, 0}};
  const auto copy = [&](std::size_t copies, std::size_t kinds) {
    DRIVER(cuMemcpyBatchAsync_v2, destinations.data(), sources.data(), sizes.data(), copies,
           attributes.data(), firsts.data(), kinds, stream_);
    return Seen();
  };
  EXPECT_THAT(copy(3, 1), ElementsAre("pageable-copy cuMemcpyBatchAsync"));
  EXPECT_THAT(copy(3, 2),
              ElementsAre("wait cuMemcpyBatchAsync", "pageable-copy cuMemcpyBatchAsync"));
}
#endif

TEST_F(Watched, QueryIsAWaitOnlyIfItIsRepeatedUntilTheWorkIsDone) {
  const auto ask = [&](int times, bool ends_ready, bool enqueues) {
    for (volatile int round = 1; round <= times; round = round + 1) {
      result_ = ends_ready && round == times ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
      DRIVER(cuStreamQuery, stream_);
      DRIVER(cuEventQuery, static_cast<CUevent>(AsPointer(0x9000)));
      result_ = CUDA_SUCCESS;
      if (enqueues) DRIVER(cuMemsetD8Async, kDevice, 0, 4, stream_);
    }
    return Seen();
  };
  const auto both = UnorderedElementsAre("wait cuStreamQuery", "wait cuEventQuery");
  EXPECT_THAT(ask(1, true, false), IsEmpty());
  EXPECT_THAT(ask(5, false, false), IsEmpty());
  EXPECT_THAT(ask(500, true, true), IsEmpty());
  EXPECT_THAT(ask(2, true, false), both);
  EXPECT_THAT(ask(500, false, false), both);
}

TEST_F(Watched, QueryThatIsRepeatedByARecursionIsAWait) {
  const std::function<void(int)> retry = [&](int left) {
    result_ = left == 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
    DRIVER(cuStreamQuery, stream_);
    if (left > 0) retry(left - 1);
    result_ = CUDA_SUCCESS;
  };
  retry(6);
  EXPECT_THAT(Seen(), ElementsAre("wait cuStreamQuery"));
}

TEST_F(Watched, ArrayIsALeakUnlessItIsDestroyedOrAStaticVariableHasIt) {
  auto* array = static_cast<CUarray>(
      AsPointer(0x7400'0000'0000 + (std::hash<std::string>()("array") % 4096 * 256)));
  DRIVER(cuArray3DCreate_v2, &array, nullptr);
  EXPECT_THAT(Seen(), ElementsAre("leak cuArray3DCreate"));
  DRIVER(cuArray3DCreate_v2, &array, nullptr);
  DRIVER(cuArrayDestroy, array);
  EXPECT_THAT(Seen(), ElementsAre("wait cuArrayDestroy"));
  static volatile CUarray kept = nullptr;
  DRIVER(cuArray3DCreate_v2, &array, nullptr);
  kept = array;
  EXPECT_THAT(Seen(), IsEmpty()) << kept;
}

TEST_F(Watched, FreeWaitsUnlessItsBlockIsNullOrAPools) {
  CUdeviceptr block = 0x7100'0000'0000;
  Runtime("cudaFree", [] {});
  DRIVER(cuMemAllocAsync, &block, 64, stream_);
  DRIVER(cuMemFree_v2, block);
  EXPECT_THAT(Seen(), IsEmpty());
  DRIVER(cuMemAlloc_v2, &block, 64);
  Runtime("cudaFree", [&] { DRIVER(cuMemFree_v2, block); });
  EXPECT_THAT(Seen(), ElementsAre("wait cudaFree"));
}

TEST_F(Watched, BlockIsALeakUnlessAStaticVariablePointsIntoItOrItsContextEnds) {
  // Computed, so that the program's own data does not hold it.
  CUdeviceptr block = 0x7200'0000'0000 + (std::hash<std::string>()("leak") % 4096 * 256);
  DRIVER(cuMemAlloc_v2, &block, 64);
  EXPECT_THAT(Seen(), ElementsAre("leak cuMemAlloc"));

  static volatile CUdeviceptr kept = 0;
  block += 256;
  DRIVER(cuMemAlloc_v2, &block, 64);
  kept = block + 8;
  EXPECT_THAT(Seen(), IsEmpty()) << kept;

  block += 256;
  DRIVER(cuMemAlloc_v2, &block, 64);
  watch_.OnContextDestroyed(nullptr);
  EXPECT_THAT(Seen(), IsEmpty());
}

TEST_F(Watched, BlockThatAnotherThreadsVariableHasIsALeakOnlyOnceThatThreadHasEnded) {
  thread_local volatile CUdeviceptr kept = 0;
  const auto keep_a_block = [&](const char* seed) {
    CUdeviceptr block = 0x7500'0000'0000 + (std::hash<std::string>()(seed) % 4096 * 256);
    DRIVER(cuMemAlloc_v2, &block, 64);
    kept = block;
  };
  std::promise<void> has_block;
  std::promise<void> may_end;
  std::thread worker([&] {
    keep_a_block("worker");
    has_block.set_value();
    may_end.get_future().wait();
  });
  has_block.get_future().wait();
  EXPECT_THAT(Seen(), IsEmpty()) << kept;
  may_end.set_value();
  worker.join();

  int id = 0;
  std::thread([&] { keep_a_block("short"), id = gettid(); }).join();
  while (tgkill(getpid(), id, 0) == 0) std::this_thread::yield();
  EXPECT_THAT(Seen(), ElementsAre("leak cuMemAlloc"));
}

TEST_F(Watched, CapturedAllocationIsALeakOnlyOnceItsGraphHasRun) {
  auto* const capturing = static_cast<CUstream>(AsPointer(kCapturingStream));
  CUdeviceptr block = 0x7600'0000'0000 + (std::hash<std::string>()("captured") % 4096 * 256);
  DRIVER(cuStreamBeginCapture_v2, capturing, CU_STREAM_CAPTURE_MODE_GLOBAL);
  DRIVER(cuMemAllocAsync, &block, 64, capturing);
  EXPECT_THAT(Seen(), IsEmpty());
  DRIVER(cuMemAllocAsync, &block, 64, capturing);
  UnfreedBlocks::Get().NoteLaunched(block);
  EXPECT_THAT(Seen(), ElementsAre("leak cuMemAllocAsync"));
}

TEST_F(Watched, SetUpInsideAnotherCallOrAStaticInitialiserIsLeftOut) {
  Runtime("cudaGetDevice", [&] { DRIVER(cuStreamSynchronize, nullptr); });
  Runtime("cudaMemsetAsync", [&] { DRIVER(cuStreamSynchronize, nullptr); });
  static const bool kReady = (DRIVER(cuStreamSynchronize, stream_), true);
  EXPECT_THAT(Seen(), IsEmpty()) << kReady;

  const auto fail_to_initialise = [] {
    [[maybe_unused]] static const int kNever = std::stoi("no number");
  };
  EXPECT_THROW(fail_to_initialise(), std::invalid_argument);
  DRIVER(cuStreamSynchronize, stream_);
  EXPECT_THAT(Seen(), ElementsAre("wait cuStreamSynchronize"));
}

TEST_F(Watched, UnknownCallMayWait) {
  Driver(100'000, "cuTeleportAsync", 0);
  EXPECT_THAT(Seen(), ElementsAre("wait cuTeleportAsync"));
}

TEST_F(Watched, CallsOfEveryThreadCount) {
  std::vector<std::thread> threads;
  for (const char* name : {"cudaFirst", "cudaSecond", "cudaThird"}) {
    threads.emplace_back([this, name] {
      for (int round = 0; round < 100; ++round) Runtime(name, nullptr);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(Seen(), UnorderedElementsAre("wait cudaFirst", "wait cudaSecond", "wait cudaThird"));
}

TEST_F(Watched, LoopIsJudgedAgainWhenItsArgumentsChangeAndInEachTest) {
  for (volatile int test = 0; test < 2; test = test + 1) {
    for (volatile int round = 0; round < 4; round = round + 1) {
      DRIVER(cuMemcpyAsync, kDevice, round == 2 ? kPageable : kPinned, 4,
             round == 3 ? nullptr : stream_);
    }
    EXPECT_THAT(Seen(), UnorderedElementsAre("default-stream cuMemcpyAsync",
                                             "pageable-copy cuMemcpyAsync"));
  }
}

TEST_F(Watched, EveryBlockOfALoopCountsAsALeak) {
  CUdeviceptr block = 0x7300'0000'0000 + (std::hash<std::string>()("loop") % 4096 * 256);
  for (volatile int round = 0; round < 3; round = round + 1) {
    block += 256;
    DRIVER(cuMemAlloc_v2, &block, 64);
  }
  EXPECT_THAT(watch_.End(),
              ElementsAre(testing::AllOf(testing::Field(&Sighting::leaked_blocks, 3),
                                         testing::Field(&Sighting::leaked_bytes, 192))));
}

TEST_F(Watched, WhatChangedWhileRecordHadTheCallbacksHidesNothing) {
  pageable_is_registered = true;
  DRIVER(cuMemcpyAsync, kDevice, kPageable, 4, stream_);
  CUpti_CallbackData entered{};
  entered.functionName = "cudaStreamSynchronize";
  entered.callbackSite = CUPTI_API_ENTER;
  watch_.OnApiCall(CUPTI_CB_DOMAIN_RUNTIME_API, 0, entered);
  pageable_is_registered = false;
  watch_.Restart();
  DRIVER(cuMemcpyAsync, kDevice, kPageable, 4, stream_);
  EXPECT_THAT(Seen(), ElementsAre("pageable-copy cuMemcpyAsync"));
}

TEST_F(Watched, CallOnACreatedStreamIsNotedAsAvoidingTheDefaultOne) {
  const auto make_calls = [&] {
    DRIVER(cuMemsetD8Async, kDevice, 0, 4, stream_);
    DRIVER(cuMemsetD16Async_ptsz, kDevice, 0, 4, nullptr);
    DRIVER(cuMemsetD32Async, kDevice, 0, 4, nullptr);
  };
  make_calls();
  EXPECT_THAT(Seen(/*avoided=*/true), ElementsAre("default-stream cuMemsetD8Async"));
  make_calls();
  EXPECT_THAT(Seen(), ElementsAre("default-stream cuMemsetD32Async"));
}

class WatchedForWaits : public Watched {
 protected:
  WatchedForWaits() : Watched({AuditRule::kWait}) {}
};

TEST_F(WatchedForWaits, OtherRulesAreOff) {
  DRIVER(cuMemcpy, kPageable, kDevice, 4);
  EXPECT_THAT(Seen(), ElementsAre("wait cuMemcpy"));
}

}  // namespace
}  // namespace gpuexpect::detail
