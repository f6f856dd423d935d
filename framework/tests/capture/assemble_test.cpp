// CUPTI's records, out of order and with losses, on their way into passes.
#include "capture/timeline/assemble.h"

#include "support/program.h"

namespace gpuexpect::detail {
namespace {

template <typename Record>
void Decode(const Record& record, Activity& activity) {
  ActivityDecoder().Add(reinterpret_cast<const CUpti_Activity&>(record), activity);
}

void AddKernel(std::uint32_t correlation, std::uint64_t start, std::uint64_t end,
               Activity& activity, std::uint32_t graph = 0) {
  KernelRecord record{};
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.name = "_Z4stepPi";
  record.correlationId = correlation;
  record.streamId = 13;
  record.graphId = graph;
  record.start = start;
  record.end = end;
  Decode(record, activity);
}

void AddCall(const char* name, std::uint32_t thread, std::uint32_t correlation, Nanos start,
             Nanos end, Activity& activity) {
  Call call;
  call.name = Name(name);
  call.thread = thread;
  call.start = start;
  call.end = end;
  activity.api.push_back({call, correlation});
}

// Thread 9 is gpuexpect's own.
std::optional<ThreadRole> RoleOf(std::uint32_t thread) {
  return thread == 9 ? std::nullopt : std::optional(ThreadRole::kMain);
}

class Assembling : public ProgramTest {
 protected:
  // Call n has correlation id n + 100.
  Pass Held() {
    HeldCalls held;
    held.run.pass = p_.pass;
    held.run.pass.ops.clear();
    for (Index at = 0; at < SizeOf(held.run.pass.calls); ++at)
      held.call_by_correlation[at + 100] = at;
    return AssembleHeldPass(PassKind::kHeld, held, activity_, {}, &RoleOf,
                            [](StreamId, const Stream&) {})
        .pass;
  }
  std::vector<Pass> Timed() {
    return AssembleTimedPasses({{1000, 2000, {}}, {3000, 4000, {}}}, activity_, &RoleOf,
                               [](StreamId) { return Stream{}; });
  }

  Activity activity_;
};

TEST_F(Assembling, HeldWorkIsSortedByItsCallAndTakesItsStream) {
  p_.Launch("", a_).Launch("", b_);
  AddKernel(101, 50, 60, activity_);
  AddKernel(100, 70, 80, activity_);
  const Pass pass = Held();
  ASSERT_EQ(pass.ops.size(), 2U);
  EXPECT_EQ(pass.ops[0].name.str(), "step(int*)");
  EXPECT_EQ(pass.ops[0].start, 70);
  EXPECT_EQ(pass.ops[1].stream, b_);
  EXPECT_TRUE(pass.gaps.empty());
}

TEST_F(Assembling, FullQueueExplainsOnlyTheStallOfItsOwnCall) {
  p_.Launch("", a_).OnThread(1).Download(b_);
  for (const Index call : {0U, 1U})
    p_.pass.stalls.push_back({call, StallPlace::kInCall, 10, 20, 30});
  activity_.overheads = {{true, 10, 30, 100}, {true, 10, 30, 0}};
  const Pass pass = Held();
  EXPECT_TRUE(pass.stalls[0].queue_full);
  EXPECT_FALSE(pass.stalls[1].queue_full);
}

TEST_F(Assembling, LaunchWithNoRecordOrNoTimestampsIsALoss) {
  p_.Launch("", a_);
  EXPECT_THAT(Held().gaps.at(0).reason, Says("lost 1"));
  AddKernel(100, 0, 0, activity_);
  EXPECT_THAT(Held().gaps.at(0).reason, Says("lost 1"));
}

TEST_F(Assembling, KernelFromAnUnknownCallIsAGap) {
  p_.Call("cuFutureLaunch");
  AddKernel(100, 50, 60, activity_);
  EXPECT_THAT(Held().gaps.at(0).reason, Says("cuFutureLaunch made GPU work"));
}

TEST_F(Assembling, OtherThreadsSynchroniseThatBeganEarlierIsInThePassThatItReaches) {
  AddCall("cudaStreamSynchronize", 8, 1, 2500, 4500, activity_);
  const auto timed = [&](ThreadRole role) {
    return AssembleTimedPasses(
        {{1000, 2000, {}}, {3000, 4000, {}}}, activity_, [=](std::uint32_t) { return role; },
        [](StreamId) { return Stream{}; });
  };
  EXPECT_EQ(timed(ThreadRole::kOther)[1].calls.size(), 1U);
  EXPECT_EQ(timed(ThreadRole::kMain)[1].calls.size(), 0U);
}

TEST_F(Assembling, TimedPassesKeepOnlyTheBodysOutermostCalls) {
  AddCall("cuLaunchKernel", 7, 4, 3110, 3190, activity_);
  AddCall("cudaLaunchKernel", 7, 3, 3100, 3200, activity_);
  AddCall("cudaLaunchKernel", 7, 2, 2400, 2500, activity_);  // From BeforeEach.
  AddCall("cuCtxSynchronize", 9, 5, 3300, 3900, activity_);
  AddKernel(4, 3250, 3350, activity_);
  AddKernel(2, 2550, 2600, activity_);
  const std::vector<Pass> passes = Timed();
  EXPECT_TRUE(passes[0].calls.empty());
  ASSERT_EQ(passes[1].calls.size(), 1U);
  EXPECT_EQ(passes[1].calls[0].name.str(), "cudaLaunchKernel");
  ASSERT_EQ(passes[1].ops.size(), 1U);
  EXPECT_EQ(passes[1].ops[0].start, 150);
  EXPECT_TRUE(passes[1].gaps.empty());

  AddKernel(77, 3400, 3500, activity_);
  EXPECT_THAT(Timed()[1].gaps.at(0).reason, Says("lost 1"));
}

TEST_F(Assembling, WorkOfACallFromBeforeThePassIsNoLoss) {
  p_.Launch("", a_);
  AddKernel(100, 50, 60, activity_);
  AddKernel(99, 10, 20, activity_);
  AddKernel(101, 0, 0, activity_);
  EXPECT_TRUE(Held().gaps.empty());
}

TEST_F(Assembling, ConditionalWorkGoesToTheLaunchThatWasRunning) {
  constexpr std::uint32_t kGraph = 5;
  p_.LaunchGraph(kNone, a_, {}).LaunchGraph(kNone, a_, {});
  AddKernel(100, 1000, 1010, activity_, kGraph);
  AddKernel(101, 2000, 2010, activity_, kGraph);
  for (const std::uint64_t start : {1100U, 1200U, 2100U})
    AddKernel(0, start, start + 10, activity_, kGraph);
  const Pass pass = Held();
  std::vector<Index> calls;
  calls.reserve(pass.ops.size());
  for (const Op& op : pass.ops) calls.push_back(op.call);
  EXPECT_THAT(calls, testing::ElementsAre(0, 0, 0, 1, 1));
  EXPECT_TRUE(pass.gaps.empty());
}

TEST_F(Assembling, ConditionalWorkThatMayBelongBeforeOtherWorkLeavesItsOrderOpen) {
  p_.LaunchGraph(kNone, a_, {}).LaunchGraph(kNone, a_, {});
  AddKernel(0, 90'000, 90'010, activity_, /*graph=*/5);
  EXPECT_TRUE(Held().gaps.empty());
  p_.Memset(a_).LaunchGraph(kNone, a_, {});
  EXPECT_THAT(WhyMissing(Held(), Evidence::kOrder).value_or(""), Says("which launch of a graph"));
}

}  // namespace
}  // namespace gpuexpect::detail
