// What a failure says of its cause.
#include "report/text/phrases.h"
#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"

namespace {

using namespace std::chrono_literals;
using ge::detail::kPythonModule;
using testing::Not;

class Messages : public ProgramTest {
 protected:
  [[nodiscard]] std::string WhyNotAsync() const { return FailureOf(p_.Run(), ge::IsAsync()); }
};

TEST_F(Messages, BlameGoesFromALibrarysHelperUpToTheTest) {
  p_.Launch("k", a_).Sync(a_).Under({{"/src/util.cu", 5, "lib::Sync()", "app", 1},
                                     {"/src/join.cu", 40, "lib::Join()", "app", 2}});
  ExpectApproved(WhyNotAsync());
}

TEST_F(Messages, ChainLeavesOutTheOtherHalfOfASplitFunction) {
  p_.Call("cudaMalloc")
      .Under({{"/src/lib.cu", 9, "lib::Grow()", "app", 7},
              {"/src/lib.cu", 3, "lib::Grow()", "app", 7}});
  ExpectApproved(FailureOf(p_.Run(), ge::Never(ge::Allocations())));
}

TEST_F(Messages, LongChainKeepsBothEnds) {
  ge::detail::Stack frames;
  for (int line = 1; line < 20; ++line) frames.push_back({"/src/deep.cu", line, "", "app", 1});
  p_.Call("cudaMalloc").Under(frames);
  ExpectApproved(FailureOf(p_.Run(), ge::Never(ge::Allocations())));
}

TEST_F(Messages, PythonBlameHasTheModulesOwnLineAndThePackagesBelowIt) {
  p_.Launch("k", a_).Sync(a_).call().stack = std::make_shared<const ge::detail::Stack>(
      ge::detail::Stack{{"/env/site-packages/lib/utils.py", 300, "_sample", kPythonModule, 0},
                        {"train.py", 12, "", kPythonModule, 0}});
  ExpectApproved(WhyNotAsync());
}

TEST_F(Messages, NoUsersStreamIsCalledStreamZero) {
  Program p;
  const Index stream = p.AddStream("");
  ExpectApproved(FailureOf(p.Launch("k", stream).Sync(stream).Run(), ge::IsAsync()));
}

TEST_F(Messages, ShortenedNamesStayDistinct) {
  const auto name = [](const std::string& middle) {
    const std::string filler(300, 'x');
    return ge::detail::ShortKernelName("void cub::run<a::b::" + filler + ", " + middle + ", " +
                                       filler + ">(int)");
  };
  EXPECT_NE(name("Add"), name("Multiply"));
  EXPECT_LT(name("Add").size(), 100U);
  EXPECT_THAT(name("Add"), testing::StartsWith("cub::run<xxx"));
  EXPECT_EQ(ge::detail::ShortKernelName("void lib::scale<lib::Half>(int)"),
            "lib::scale<lib::Half>");
}

TEST_F(Messages, PinnedSourceMustOutliveItsCopy) {
  p_.Launch("k", a_).Copy(a_, MemoryKind::kPageable, MemoryKind::kDevice).Stalls();
  ExpectApproved(WhyNotAsync());
}

TEST_F(Messages, ModuleThatLoadsInEveryRunIsNoFirstUse) {
  p_.Launch("k", a_).Call("cuModuleLoadData").Stalls().stall().loaded_module = true;
  ExpectNextApproved(FailureOf(p_.Run(), ge::IsAsync(ge::Allow::FirstUse())));
  EXPECT_THAT(p_.Run(), ge::IsAsync(ge::Allow::Kind(ge::WaitKind::kModuleLoad)));
  ExpectNextApproved(FailureOf(p_.Run(), ge::Never(ge::ModuleLoads())));

  ge::detail::Trace first_run = p_.ToTrace(0);
  first_run.cold = true;
  EXPECT_THAT(Program::AsRecording(first_run), ge::IsAsync(ge::Allow::FirstUse()));
}

TEST_F(Messages, LaunchOnTheDefaultStreamIsToldToUseTheCallers) {
  constexpr std::uintptr_t kHandle = 0x77;
  p_.Launch("k", p_.AddStream("", StreamKind::kLegacy));
  p_.pass.unused_streams = {{StreamKind::kNonBlocking, 0, kHandle, ""}};
  auto* stream = reinterpret_cast<CUstream_st*>(kHandle);  // NOLINT(performance-no-int-to-ptr)
  ExpectApproved(FailureOf(p_.Run(), ge::ForksFromAndJoins(stream)));
}

TEST_F(Messages, QueueTimeStartsWhenAllThatCameBeforeHasEnded) {
  p_.Launch("first", a_).Runs(10, 500).Launch("next", a_).Runs(503, 600);
  p_.Launch("beside", b_).Runs(425, 430);
  EXPECT_EQ(p_.Run(3).QueueTime(ge::Kernels("next")), 3us);
  ExpectApproved(FailureOf(p_.Run(3), ge::QueueTime(ge::AtMost(50us))));
}

class BaselineMessages : public BaselineTest {
 protected:
  // A kernel on each of nine streams, the last of which starts late by `delay_us`.
  static Program Tiles(Nanos delay_us, Nanos kernel_us = 500) {
    Program p;
    p.pass.conditions = CalmConditions(90 * kMicrosecond);
    for (Nanos at = 0; at < 9; ++at) {
      const Nanos start = (10 * at) + 7 + (at == 8 ? delay_us : 0);
      p.Launch("tile", p.AddStream("")).Runs(start, start + kernel_us);
    }
    return p;
  }
  BaselineMessages() { Update(Tiles(0).Run(10)); }
};

TEST_F(BaselineMessages, LongerSpanSaysWhatGrewOnTheCriticalPath) {
  ExpectApproved(Check(Tiles(1000).Run(10)).message);
}

TEST_F(BaselineMessages, LongerHostTimeSaysWhichCallGrew) {
  Program slow = Tiles(0);
  slow.call().end += 400 * kMicrosecond;
  slow.pass.conditions.host_time += 400 * kMicrosecond;
  ExpectApproved(Check(slow.Run(10)).message);
}

TEST_F(BaselineMessages, DebugBuildIsNamedOnlyWhereItWasSeen) {
  Program slow = Tiles(0, 5000);
  EXPECT_THAT(Check(slow.Run(10)).message, Not(Says("nvcc -G")));
  for (ge::detail::Op& op : slow.pass.ops) op.debug_build = true;
  EXPECT_THAT(Check(slow.Run(10)).message,
              testing::AllOf(Says("nvcc -G"), Not(Says("WithSampling"))));
}

}  // namespace
