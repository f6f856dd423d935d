// A scripted program that is saved in parts while it runs, and read back from that file.
#include "capture/timeline/program_parts.h"

#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <random>
#include <sstream>

#include "capture/scripted_gpu.h"
#include "capture/timeline/assemble.h"
#include "formats/import/load_trace.h"
#include "formats/trace_parts.h"
#include "support/expectations.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;

// All that a pass says, but for how it numbers its threads and streams.
std::vector<std::string> LinesOf(const Pass& pass) {
  std::vector<std::string> lines;
  const auto add = [&](const auto&... values) {
    std::ostringstream line;
    ((line << values << ' '), ...);
    lines.push_back(line.str());
  };
  const auto handle = [&](Index stream) {
    return stream == kNone ? 0 : pass.streams[stream].handle;
  };
  Renumbering thread;
  for (const Call& call : pass.calls) {
    add(call.name.str(), call.start, call.end, static_cast<int>(call.action),
        static_cast<int>(call.outcome), handle(call.stream), call.event, thread(call.thread),
        static_cast<int>(pass.threads.at(call.thread).role), call.stack->size(),
        call.stack->back().offset);
  }
  for (const Op& op : pass.ops) add("work", op.call, op.start, op.end, handle(op.stream));
  for (const Range& range : pass.ranges)
    add(range.name.str(), range.start, range.left_open ? -1 : range.end, thread(range.thread));
  for (const MemoryChange& change : pass.memory) add("memory", change.call, change.bytes);
  return lines;
}

class SavedInParts : public testing::Test {
 protected:
  // CUPTI and NVTX each set themselves up in their first call, with no lock.
  SavedInParts() { nvtxMarkA("start"); }

  // Returns how many calls the part has. Work is left out from `most_records` on, as if it had not
  // ended.
  std::size_t SavePart(std::size_t most_records = SIZE_MAX) {
    Activity records = gpu_.Records();
    records.gpu.resize(std::min(records.gpu.size(), most_records));
    std::optional<ProgramPart> part =
        parts_.Next(hold_, records, ranges_, role_of_, {Evidence::kEnd, "it still runs"});
    if (!part) return 0;
    writer_.Append({{"Model A"}, true, {part->run.pass}}, part->place);
    return part->place.calls.size();
  }
  [[nodiscard]] Pass Saved() const { return LoadTrace(file_).passes.at(0); }
  Pass Whole() {
    return AssembleHeldPass(PassKind::kProgram, hold_.Copy(), gpu_.Records(), ranges_.Ranges(),
                            role_of_, [](StreamId /*id*/, const Stream& /*stream*/) {})
        .pass;
  }

  // A runtime call, during which `inside` runs.
  void Announce(const char* name, const std::function<void()>& inside) {
    CUpti_CallbackData data{};
    data.functionName = name;
    Around(CUPTI_CB_DOMAIN_RUNTIME_API, 0, data, inside);
  }
  // The same for a driver call.
  void AnnounceDriver(CUpti_CallbackId id, const char* name, const void* parameters,
                      CUresult result, const std::function<void()>& inside) {
    CUpti_CallbackData data{};
    data.functionName = name;
    data.functionParams = parameters;
    data.functionReturnValue = &result;
    Around(CUPTI_CB_DOMAIN_DRIVER_API, id, data, inside);
  }
  void Around(CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_CallbackData data,
              const std::function<void()>& inside) {
    hold_.OnApiCall(domain, id, data);
    inside();
    data.callbackSite = CUPTI_API_EXIT;
    hold_.OnApiCall(domain, id, data);
  }

  const TemporaryFolder folder_;
  const std::string file_ = folder_ / "run.json";
  ScriptedGpu gpu_{/*hardware_queues=*/64};
  RangeCollector ranges_{&CuptiNow};
  Hold& hold_ = gpu_.BeginProgram();
  const RoleOfThread role_of_ = ThreadRoles(static_cast<std::uint32_t>(gettid()));
  ProgramParts parts_;
  PartWriter writer_{file_};
};

TEST_F(SavedInParts, PartHasOnlyWhatIsNewAndTheCallsOfLateWork) {
  nvtxRangePushA("epoch");
  for (int launch = 0; launch < 100; ++launch) gpu_.Launch(1);
  gpu_.SyncDevice();
  EXPECT_EQ(SavePart(/*most_records=*/98), 101U);
  EXPECT_EQ(Saved().ops.size(), 98U);
  EXPECT_TRUE(Saved().ranges.at(0).left_open);
  EXPECT_EQ(SavePart(/*most_records=*/98), 0U);
  nvtxRangePop();
  gpu_.SyncStream(2);
  EXPECT_EQ(SavePart(), 3U);
  EXPECT_EQ(LinesOf(Saved()), LinesOf(Whole()));
  EXPECT_EQ(WhyMissing(Saved(), Evidence::kEnd), "it still runs");
}

TEST_F(SavedInParts, CallInProgressIsThereAndComesAgainWhenItReturns) {
  Announce("cudaMalloc", [&] {
    SavePart();
    EXPECT_EQ(Saved().calls.at(0).name.str(), "cudaMalloc");
    CUdeviceptr address = 0x1000;
    const cuMemAlloc_v2_params parameters{&address, 64};
    AnnounceDriver(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, "cuMemAlloc_v2", &parameters,
                   CUDA_SUCCESS, [] {});
  });
  Announce("cudaSetDevice", [&] { EXPECT_EQ(SavePart(), 2U); });
  EXPECT_EQ(SavePart(), 1U);
  EXPECT_THAT(Saved().memory, ElementsAre(testing::Field(&MemoryChange::bytes, 64)));
  EXPECT_EQ(LinesOf(Saved()), LinesOf(Whole()));
}

TEST_F(SavedInParts, QueryThatIsFoldedAfterItWasSavedLeavesNothing) {
  const cuEventQuery_params parameters{reinterpret_cast<CUevent>(&gpu_)};
  for (volatile int round = 0; round < 3; round = round + 1) {
    AnnounceDriver(CUPTI_DRIVER_TRACE_CBID_cuEventQuery, "cuEventQuery", &parameters,
                   CUDA_ERROR_NOT_READY, [&] { SavePart(); });
  }
  gpu_.SyncDevice();
  SavePart();
  EXPECT_EQ(Whole().calls.size(), 2U);
  EXPECT_EQ(LinesOf(Saved()), LinesOf(Whole()));
}

TEST_F(SavedInParts, PartsTakenAtAnyMomentAddUpToTheWhole) {
  constexpr std::size_t kThreads = 4;
  std::atomic<std::size_t> running = kThreads;
  const auto run = [&](std::size_t thread) {
    std::mt19937 random(static_cast<unsigned>(thread));
    for (int step = 0; step < 60; ++step) {
      const std::size_t stream = thread + (kThreads * (random() % 4));
      nvtxRangePushA("step");
      gpu_.Launch(stream);
      gpu_.Record(thread, stream);
      if (random() % 3 == 0) gpu_.DownloadToPageable(stream);
      for (auto queries = random() % 5; queries > 0 && !gpu_.IsDone(thread);) --queries;
      if (random() % 4 == 0) gpu_.SyncStream(stream);
      nvtxRangePop();
    }
    --running;
  };
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (std::size_t thread = 0; thread < kThreads; ++thread) threads.emplace_back(run, thread);
  while (running > 0) SavePart();
  for (std::thread& thread : threads) thread.join();
  gpu_.SyncDevice();
  SavePart();
  EXPECT_EQ(LinesOf(Saved()), LinesOf(Whole()));
}

TEST_F(SavedInParts, WorkOfAConditionalNodeEndsTheParts) {
  gpu_.Launch(0);
  gpu_.SyncDevice();
  Activity records = gpu_.Records();
  EXPECT_TRUE(parts_.CanCut(records));
  records.gpu.emplace_back().graph = 1;
  EXPECT_FALSE(parts_.CanCut(records));
}

}  // namespace
}  // namespace gpuexpect::detail
