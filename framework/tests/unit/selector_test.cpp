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
  EXPECT_THAT(MessageOf([&] { run.Span(Kernels().Nth(2)); }),
              Says("matches 2, and Nth counts from zero"));
  EXPECT_THAT(MessageOf([&] { run.Span(Kernels("scale").On("B")); }),
              Says("matches 1, but on other streams"));
  EXPECT_THAT(MessageOf([&] { run.Span(ge::Copies()); }), Says("The recording has no copies"));
}

TEST_F(Selecting, MisspeltRangeOrStreamIsNoCountOfZero) {
  const ge::Recording run = p_.PushRange("decode").Launch("k", a_).PopRange().Run();
  EXPECT_THAT(MessageOf([&] { run.Count(Kernels().In("decdoe")); }),
              Says("Nearest NVTX ranges: \"decode\""));
  EXPECT_THAT(MessageOf([&] { run.Count(Kernels().On("D")); }), Says("names no stream", "\"A\""));
  p_.pass.gaps.push_back({Evidence::kRanges, "NVTX went elsewhere"});
  EXPECT_THAT(MessageOf([&] { p_.Run().Count(Kernels().In("decode")); }),
              Says("NVTX went elsewhere"));
}

TEST_F(Selecting, CountMatcherSaysWhatItCounted) {
  const ge::Recording run = p_.Launch("k", a_).Launch("k", a_).Run();
  EXPECT_THAT(run, ge::Count(Kernels(), 2));
  EXPECT_THAT(run, ge::Count(Kernels(), ge::AtMost(2)));
  EXPECT_THAT(run, ge::Count(ge::Copies(), 0));
  EXPECT_THAT(FailureOf(run, ge::Count(Kernels("k").On("A"), 1)),
              Says("Expected: the count of Kernels(\"k\").On(\"A\") is equal to 1",
                   "2 operations on 1 stream", "whose count of Kernels(\"k\").On(\"A\") is 2"));
}

TEST(ParseSelector, ReadsEveryFormAndRefusesOthers) {
  const auto parsed = [](const char* text) { return Describe(ge::detail::ParseSelector(text)); };
  EXPECT_EQ(parsed("kernels"), "Kernels()");
  EXPECT_EQ(parsed("kernels:lib::gemm*"), "Kernels(\"lib::gemm*\")");
  EXPECT_EQ(parsed("kernels:!nccl*"), "Kernels(not \"nccl*\")");
  EXPECT_EQ(parsed("copies:d2h"), "Copies(d2h)");
  EXPECT_EQ(parsed("memsets"), "Memsets()");
  for (const char* text : {"", "kernel", "kernels:", "copies:up", "memsets:x"}) {
    EXPECT_THAT(MessageOf<ge::Error>([&] { parsed(text); }), Says("is not a selector")) << text;
  }
}

}  // namespace
