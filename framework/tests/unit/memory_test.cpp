#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"

namespace {

using ge::AtMost;
using testing::Not;

constexpr std::uint64_t kMiB = 1 << 20;

class Memory : public ProgramTest {};

TEST_F(Memory, PeakBlamesTheBlocksThatAreHeldAtThatMoment) {
  p_.Allocate(0, 3 * kMiB).Free(0, 3 * kMiB).Allocate(1, kMiB).Allocate(2, 4 * kMiB);
  p_.Allocate(3, 64 * kMiB, Allocator::kPinned).Free(2, 4 * kMiB);
  EXPECT_THAT(p_.Run(), ge::PeakMemory(AtMost(5 * kMiB)));
  ExpectNextApproved(FailureOf(p_.Run(), ge::PeakMemory(AtMost(4 * kMiB))));
  EXPECT_EQ(p_.Run().PeakMemory(MemoryKind::kPinned), 64 * kMiB);
  ExpectNextApproved(MessageOf<ge::Error>([&] { p_.Run().PeakMemory(MemoryKind::kPageable); }));
}

TEST_F(Memory, PeakCountsFromTheBodysStart) {
  EXPECT_EQ(p_.Free(0, 2 * kMiB).Allocate(1, 3 * kMiB).Run().PeakMemory(), kMiB);
}

TEST_F(Memory, RangeDoesNotAddUpWhatIsFreedBetweenItsOccurrences) {
  for (const Index block : {0U, 1U})
    p_.PushRange("step").Allocate(block, kMiB).PopRange().Free(block, kMiB);
  EXPECT_EQ(p_.Run().In("step").PeakMemory(), kMiB);
  ExpectApproved(MessageOf([&] { p_.Run().In("step").GpuPageFaults(); }));
}

TEST_F(Memory, LeakIsTheBlockThatReplacesNoOther) {
  EXPECT_THAT(p_.Free(0, kMiB).Allocate(1, kMiB).Run(), ge::NoLeaks());
  const std::string failure = FailureOf(p_.Allocate(2, 6 * kMiB).Run(), ge::NoLeaks());
  ExpectApproved(failure);
  EXPECT_THAT(failure, Not(Says("user.cu:2")));
}

TEST_F(Memory, FreeingPinnedMemoryHidesNoLeakOnTheDevice) {
  EXPECT_THAT(p_.Free(0, kMiB, Allocator::kPinned).Allocate(1, kMiB).Run(), Not(ge::NoLeaks()));
}

TEST_F(Memory, RunWithNothingHeldHasTheLastWord) {
  ge::detail::Trace trace = Program(p_).Allocate(0, kMiB).ToTrace();
  trace.passes.emplace_back(p_.Launch("k", a_).pass).kind = ge::detail::PassKind::kMemory;
  EXPECT_THAT(Program::AsRecording(trace), ge::NoLeaks());
}

TEST_F(Memory, PoolGrowthNamesItsLineAndTheThreshold) {
  EXPECT_THAT(p_.Allocate(0, kMiB, Allocator::kStreamOrdered).Run(), ge::PoolGrowth(0));
  p_.pass.memory.back().pool_growth = 32 * kMiB;
  ExpectApproved(FailureOf(p_.Run(), ge::PoolGrowth(AtMost(0))));
}

TEST_F(Memory, FaultsAndMigrationsBlameTheAllocationAndSurviveAFile) {
  p_.pass.paging = {{Program().Call("cudaMallocManaged").call(), 25, 16 * kMiB}, {{}, 0, kMiB}};
  p_.pass.streams[a_].priority = -5;
  const TemporaryFolder folder;
  p_.Allocate(0, kMiB).Launch("k", a_).Run().Save(folder / "run.json");
  const ge::Recording run = ge::Recording::Load(folder / "run.json");
  ExpectNextApproved(FailureOf(run, ge::GpuPageFaults(AtMost(0))));
  ExpectNextApproved(FailureOf(run, ge::MigratedBytes(AtMost(0))));
  EXPECT_EQ(run.PeakMemory(), kMiB);
  EXPECT_EQ(ge::detail::RecordingAccess::TraceOf(run).passes[0].streams[a_].priority, -5);
}

TEST_F(Memory, MissingEvidenceIsNoPass) {
  p_.Allocate(0, 0).pass.memory.back().size_unknown = true;
  ExpectApproved(MessageOf([&] { p_.Run().RetainedMemory(); }));
  for (const char* file :
       {"/framework/tests/formats/trace_v3.json", "/recordings/pytorch_prefetch.json.gz"}) {
    const ge::Recording run = ge::Recording::Load(SOURCE_FOLDER + std::string(file));
    EXPECT_THROW(run.PeakMemory(), ge::CannotJudge);
    EXPECT_THROW(run.MigratedBytes(), ge::CannotJudge);
  }
}

TEST_F(Memory, BodyThatMakesNoCallHasNoneOfAnyKind) {
  EXPECT_THAT(p_.Run(), ge::Never(ge::Allocations()));
  EXPECT_THAT(p_.Run(), ge::NoLeaks());
  EXPECT_THROW(p_.Run().Waits(), ge::CannotJudge);
}

class MemoryBaseline : public BaselineTest {
 protected:
  static Program WithScratch(std::uint64_t bytes) {
    Program p;
    return p.Allocate(0, bytes).Launch("k", p.AddStream("A")).Free(0, bytes);
  }
  MemoryBaseline() { Update(WithScratch(kMiB).Run()); }
};

TEST_F(MemoryBaseline, LargerPeakFailsWithItsLineUnlessARuleAllowsIt) {
  EXPECT_THAT(ReadFile(file_), Says("\"peak_device_bytes\": 1048576", "\"retained_bytes\": 0"));
  const ge::Recording larger = WithScratch(2 * kMiB).Run();
  EXPECT_THAT(
      Check(larger, ge::BaselineOptions().Tolerance(5).IgnoreStructure("*")).message,
      testing::ContainsRegex(
          "peak_device_bytes +1 MiB +2 MiB .* regressed\n +2 MiB from cudaMalloc at user.cu:1"));
  ExpectNextApproved(Accept().output);
  ExpectNextApproved(Check(WithScratch(kMiB).Run()).message);
  EXPECT_EQ(
      Check(WithScratch(3 * kMiB).Run(), ge::BaselineOptions().Tolerance("peak*", 0.5)).outcome,
      "passed");
}

TEST_F(MemoryBaseline, LeakComesBeforeTheCallThatIsGone) {
  Program leaky;
  leaky.Allocate(0, kMiB).Launch("k", leaky.AddStream("A"));
  EXPECT_THAT(Check(leaky.Run()).message,
              testing::ContainsRegex("1 MiB is never freed.*- cudaFree"));
}

TEST_F(MemoryBaseline, RecordingWithoutSizesLeavesItUndecided) {
  Program unknown = WithScratch(kMiB);
  unknown.pass.collected.Remove(Evidence::kAllocations);
  ExpectApproved(Check(unknown.Run()).message);
  EXPECT_EQ(Check(unknown.Run(), ge::BaselineOptions().Strict()).outcome, "failed");
}

}  // namespace
