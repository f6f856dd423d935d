// A kernel among others, whose time depends on where its process has its memory.
#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"

namespace {

struct Step {
  double kernel_us = 0;   // Of each launch of "probe".
  double scatter_us = 0;  // A pass has that much more or less in all, in turn.
  double others_us = 0;
  int launches = 1;

  [[nodiscard]] Step Slower(double share) const {
    return {kernel_us * (1 + share), scatter_us, others_us, launches};
  }

  [[nodiscard]] ge::Recording Record() const {
    Program p;
    const Index stream = p.AddStream("A");
    for (int launch = 0; launch < launches; ++launch) p.Launch("probe", stream);
    if (others_us > 0) p.Launch("others", stream);
    ge::detail::Trace trace = p.ToTrace(100);
    double off_us = scatter_us;
    for (auto pass = trace.passes.begin() + 1; pass != trace.passes.end(); ++pass) {
      std::vector<double> times_us(static_cast<std::size_t>(launches), kernel_us);
      times_us.front() += off_us = -off_us;
      times_us.push_back(others_us);
      Nanos now = kMillisecond;
      for (std::size_t op = 0; op < pass->ops.size(); ++op) {
        pass->ops[op].start = now;
        pass->ops[op].end = now += std::llround(times_us[op] * kMicrosecond);
      }
      pass->conditions = {500'000, false, 4000, 2000, 2000};
      pass->conditions.empty_kernel = 864;
    }
    return Program::AsRecording(std::move(trace));
  }
};

class Placement : public BaselineTest {
 protected:
  // Of a strict test, and of the probe's time in it.
  std::string Verdict(const Step& before, const Step& after,
                      const ge::BaselineOptions& options = {}) {
    std::filesystem::remove(file_);
    Update(before.Record());
    const std::string outcome = Check(after.Record(), options.Strict()).outcome;
    const std::string verdict = Property("kernel_time_us probe verdict");
    return outcome + ": " +
           (verdict == "explained" ? Property("kernel_time_us probe reason code") : verdict);
  }
};

// The sizes of these three, and the shifts that pass, are from unchanged PyTorch and CuPy steps.
constexpr Step kLoss{8.4, 0.15, 9700};
constexpr Step kBiasSums{9.2, 1.2, 9200, 48};
constexpr Step kMerges{14, 1.4, 425, 10};

TEST_F(Placement, ExplainsWhatProcessesDifferBy) {
  EXPECT_EQ(Verdict(kLoss, kLoss.Slower(0.14)), "passed: placement");
  EXPECT_EQ(Verdict(kBiasSums, kBiasSums.Slower(0.052)), "passed: placement");
  EXPECT_EQ(Verdict(kMerges, kMerges.Slower(0.052)), "passed: placement");
  ExpectApproved(Check(kMerges.Slower(0.052).Record()).message);
}

TEST_F(Placement, LuckIsNoGainToKeep) {
  EXPECT_EQ(Verdict(kLoss.Slower(0.14), kLoss), "passed: placement");
}

TEST_F(Placement, ScatterOnEitherSideCounts) {
  const Step steady{8.4, 0, 9700};
  EXPECT_EQ(Verdict(steady, kLoss.Slower(0.14)), "passed: placement");
  EXPECT_EQ(Verdict(kLoss, steady.Slower(0.14)), "passed: placement");
}

TEST_F(Placement, SteadyKernelKeepsItsToleranceInAnyStep) {
  const Step steady{300, 0.05, 100'000};
  EXPECT_EQ(Verdict(steady, steady.Slower(0.02)), "passed: unchanged");
  EXPECT_EQ(Verdict(steady, steady.Slower(0.03)), "failed: regressed");
}

TEST_F(Placement, TinyKernelInALongStepMayMissTheCacheOnceMore) {
  const Step tiny{0.7, 0, 11'700};
  EXPECT_EQ(Verdict(tiny, tiny.Slower(0.5)), "passed: placement");
  EXPECT_EQ(Verdict(tiny, tiny.Slower(1.5)), "failed: regressed");
  const Step in_a_short_step{0.7, 0, 50};
  EXPECT_EQ(Verdict(in_a_short_step, in_a_short_step.Slower(0.5)), "failed: regressed");
}

TEST_F(Placement, KernelAloneHasNoSuchExcuse) {
  const Step alone{14, 1.4, 0, 10};
  EXPECT_EQ(Verdict(alone, alone.Slower(0.052)), "failed: regressed");
}

TEST_F(Placement, EachBoundHolds) {
  EXPECT_EQ(Verdict(kLoss, kLoss.Slower(0.28)), "failed: regressed") << "ten times the scatter";
  EXPECT_EQ(Verdict(kBiasSums, kBiasSums.Slower(0.11)), "failed: regressed") << "0.5% of others";
  EXPECT_EQ(Verdict(kMerges, kMerges.Slower(0.08)), "failed: regressed") << "2.5% of others";
  const Step erratic{8.4, 0.5, 9700};
  EXPECT_EQ(Verdict(erratic, erratic.Slower(0.32)), "failed: regressed") << "30% of its own time";
}

TEST_F(Placement, ToleranceForThatKernelIsKept) {
  const auto with = [&](const ge::BaselineOptions& options) {
    return Verdict(kLoss, kLoss.Slower(0.14), options);
  };
  EXPECT_EQ(with(ge::BaselineOptions().Tolerance("kernel_time_us pro*", 0.1)), "failed: regressed");
  EXPECT_EQ(with(ge::BaselineOptions().Tolerance("kernel_time_us *", 0.1)), "passed: placement");
  EXPECT_EQ(with(ge::BaselineOptions().Tolerance(0.12)), "passed: placement");
}

}  // namespace
