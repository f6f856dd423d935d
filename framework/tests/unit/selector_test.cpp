#include "support/approved.h"
#include "support/program.h"
#include "trace/select.h"

namespace {

using ge::Kernels;

class Selecting : public ProgramTest {};

CUstream_st* Handle(std::uint64_t value) {
  return reinterpret_cast<CUstream_st*>(value);  // NOLINT(performance-no-int-to-ptr)
}

TEST_F(Selecting, ByKindNameDirectionAndStream) {
  p_.Launch("void lib::gemm<float>(float*)", a_).Launch("relu(float*)", b_);
  const ge::Recording run = p_.Upload(a_).Download(b_, MemoryKind::kPinned).Memset(b_).Run();
  EXPECT_EQ(run.Count(ge::Operations()), 5U);
  EXPECT_EQ(run.Count(Kernels()), 2U);
  EXPECT_EQ(run.Count(Kernels("gemm")), 1U);
  EXPECT_EQ(run.Count(Kernels("conv*")), 0U);
  EXPECT_EQ(run.Count(ge::Copies(Direction::kDeviceToHost)), 1U);
  EXPECT_EQ(run.Count(ge::Memsets()), 1U);
  EXPECT_EQ(run.Count(ge::Operations().On("B")), 3U);
  EXPECT_EQ(run.Count(ge::Operations().On(Handle(0x1000))), 2U);
  EXPECT_EQ(run.Operations(ge::Operations().On("B").Nth(1)).at(0).direction,
            Direction::kDeviceToHost);
}

TEST_F(Selecting, StreamZeroIsTheCallersDefaultStream) {
  p_.Launch("on_legacy", p_.AddStream("", StreamKind::kLegacy));
  const ge::Recording run = p_.Launch("on_own", p_.AddStream("", StreamKind::kPerThread)).Run();
  EXPECT_EQ(run.Operations(Kernels().On(nullptr)).at(0).name, "on_legacy");
  EXPECT_EQ(run.Operations(Kernels().On(nullptr, ge::detail::kPerThreadStreamHandle)).at(0).name,
            "on_own");
}

TEST_F(Selecting, WorkBelongsToTheRangeItWasLaunchedIn) {
  p_.Launch("before", a_).PushRange("step").Launch("late", a_).Runs(900, 950);
  p_.PushRange("decode", "codec").Launch("nested", a_).OnThread(1);
  p_.PushRange("own").PushRange("own", "codec").Launch("elsewhere", b_).PopRange().PopRange();
  p_.OnThread(0).PopRange().PopRange().Launch("after", a_).PushRange("step").Launch("again", a_);
  const ge::Recording run = p_.PopRange().Run();
  EXPECT_EQ(run.Count(Kernels().In("step")), 3U);
  EXPECT_EQ(run.Count(Kernels("nested").In("step").In("codec:decode")), 1U);
  EXPECT_EQ(run.Count(Kernels().In("dec*")), 1U);
  p_.pass.ranges[1].process_wide = true;
  EXPECT_EQ(p_.Run().Count(Kernels().In("decode")), 2U);
}

TEST_F(Selecting, MatchingNothingCannotBeJudgedEvenUnderNot) {
  const ge::Recording run = p_.Launch("void lib::scale<int>(int*)", a_).Launch("other()", b_).Run();
  const std::string line = "selector_test.cpp:" + std::to_string(__LINE__ + 1);
  const auto matcher = testing::Not(ge::HappensBefore(Kernels("scael"), Kernels("other")));
  EXPECT_THAT(MessageOf([&] { EXPECT_THAT(run, matcher); }),
              Says(line, "cannot judge", "Kernels(\"scael\") matches nothing",
                   "Nearest kernels: \"lib::scale\", \"other\""));
  ExpectNextApproved(MessageOf([&] { run.Span(Kernels().Nth(2)); }));
  ExpectNextApproved(MessageOf([&] { run.Span(Kernels("scale").On("B")); }));
  ExpectNextApproved(MessageOf([&] { run.Span(ge::Copies()); }));
}

TEST_F(Selecting, MisspeltRangeOrStreamIsNoCountOfZero) {
  const ge::Recording run = p_.PushRange("decode").Launch("k", a_).PopRange().Run();
  ExpectNextApproved(MessageOf([&] { run.Count(Kernels().In("decdoe")); }));
  ExpectNextApproved(MessageOf([&] { run.Count(Kernels().On("D")); }));
  p_.pass.gaps.push_back({Evidence::kRanges, "NVTX went elsewhere"});
  ExpectNextApproved(MessageOf([&] { p_.Run().Count(Kernels().In("decode")); }));
}

TEST_F(Selecting, CountMatcherSaysWhatItCounted) {
  const ge::Recording run = p_.Launch("k", a_).Launch("k", a_).Run();
  EXPECT_THAT(run, ge::Count(Kernels(), 2));
  EXPECT_THAT(run, ge::Count(Kernels(), ge::AtMost(2)));
  EXPECT_THAT(run, ge::Count(ge::Copies(), 0));
  ExpectApproved(FailureOf(run, ge::Count(Kernels("k").On("A"), 1)));
}

class Collectives : public ProgramTest {};

TEST_F(Collectives, AreTheKernelsOfNcclAndAnExclamationMarkPicksTheRest) {
  p_.Launch("gemm", a_).Upload(a_);
  EXPECT_THAT(MessageOf([&] { (void)p_.Run().Span(ge::Collectives()); }),
              Says("Collectives() matches nothing. The recording has no kernel of NCCL"));
  p_.Launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)", b_);
  p_.Launch("ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t", a_).Launch("void lib::relu<float>()", a_);
  const ge::Recording run = p_.Run();
  EXPECT_THAT(run, ge::Count(ge::Collectives(), 2));
  EXPECT_THAT(run, ge::Count(ge::Collectives().On("B"), 1));
  EXPECT_THAT(run, ge::Count(Kernels("!nccl*"), 2));
  EXPECT_THAT(run, ge::Count(Kernels("!relu"), 3));
}

TEST_F(Collectives, LostOverlapNamesTheExposedOneAlthoughTheyAreTheBusierSide) {
  const auto reduce_gradients = [&](Nanos start_us, Nanos end_us) {
    p_.Record(0, a_).Wait(b_, 0).Launch("ncclDevKernel_AllReduce", b_).Runs(start_us, end_us);
  };
  p_.Launch("backward", a_).Runs(1000, 2000);
  reduce_gradients(2000, 3200);
  p_.Launch("backward", a_).Runs(2000, 3000);
  reduce_gradients(3200, 6200);
  ExpectApproved(
      FailureOf(p_.Run(), ge::Overlap(Kernels("!nccl*"), ge::Collectives(), ge::AtLeast(0.8))));
}

TEST(ParseSelector, ReadsEveryFormAndRefusesOthers) {
  const auto parsed = [](const char* text) { return Describe(ge::detail::ParseSelector(text)); };
  EXPECT_EQ(parsed("kernels"), "Kernels()");
  EXPECT_EQ(parsed("kernels:lib::gemm*"), "Kernels(\"lib::gemm*\")");
  EXPECT_EQ(parsed("kernels:!nccl*"), "Kernels(\"!nccl*\")");
  EXPECT_EQ(parsed("collectives"), "Collectives()");
  EXPECT_EQ(parsed("copies:d2h"), "Copies(d2h)");
  EXPECT_EQ(parsed("memsets"), "Memsets()");
  for (const char* text : {"", "kernel", "kernels:", "copies:up", "memsets:x"}) {
    ExpectNextApproved(MessageOf<ge::Error>([&] { parsed(text); }));
  }
}

}  // namespace
