// A timing figure fails only when another process shows the same.
#include <deque>

#include "support/baselines.h"
#include "support/measured_run.h"
#include "verdict/baseline/check.h"

namespace {

using R = MeasuredRun;

class MeasureAgain : public BaselineTest {
 protected:
  MeasureAgain() { Update(usual_); }

  // The first run is the test's own. Gives "passes" or "fails", and how many were measured.
  [[nodiscard]] std::string Outcome(std::deque<R> runs) const {
    const auto next = [&]() -> std::optional<ge::detail::Trace> {
      if (runs.empty()) return std::nullopt;
      ge::detail::Trace trace = runs.front().ToTrace();
      runs.pop_front();
      return trace;
    };
    ge::detail::BaselineRequest request;
    request.file = file_;
    request.candidate_folder = candidates_;
    request.strict = true;
    request.measure_again = next;
    const ge::detail::Trace first = next().value_or(ge::detail::Trace());
    const ge::detail::BaselineResult result = CheckBaseline(first, request);
    return (result.passes() ? "passes " : "fails ") + std::to_string(result.measurements);
  }

  const R usual_;
  const R slow_kernel_ = usual_.With(&R::kernel_us, 440);
  const R slow_host_ = usual_.With(&R::host_code_us, 30);
};

TEST_F(MeasureAgain, BadLuckInOneProcessPassesAndLeavesNoCandidate) {
  EXPECT_EQ(Outcome({slow_kernel_, usual_}), "passes 2");
  EXPECT_TRUE(std::filesystem::is_empty(candidates_));
  EXPECT_EQ(Outcome({slow_kernel_, slow_host_, usual_}), "passes 3");
  EXPECT_EQ(Outcome({usual_.With(&R::noise, 0.2), usual_}), "passes 2");
}

TEST_F(MeasureAgain, SameRegressionTwiceFails) {
  EXPECT_EQ(Outcome({slow_kernel_, slow_kernel_, usual_}), "fails 2");
  EXPECT_EQ(Outcome({slow_kernel_, usual_.With(&R::noise, 0.2), slow_kernel_}), "fails 3");
  EXPECT_THAT(Accept().output, Says("1 process"));
}

TEST_F(MeasureAgain, ThirdProcessDecidesIfTheSecondIsJustWithinTheLimit) {
  const R nearly_as_slow = usual_.With(&R::kernel_us, 408);
  EXPECT_EQ(Outcome({slow_kernel_, nearly_as_slow, slow_kernel_}), "fails 3");
  EXPECT_EQ(Outcome({slow_kernel_, nearly_as_slow, nearly_as_slow}), "passes 3");
  EXPECT_EQ(Outcome({slow_kernel_, usual_.With(&R::kernel_us, 403), slow_kernel_}), "passes 2");
  EXPECT_EQ(Outcome({nearly_as_slow, slow_kernel_}), "passes 1");
}

TEST_F(MeasureAgain, FirstVerdictStandsWithoutAComparableSecond) {
  EXPECT_EQ(Outcome({slow_kernel_}), "fails 1");
  for (const R& other : {usual_.With(&R::extra_memset, true), usual_.With(&R::gpu_shared, true),
                         usual_.With(&R::model, "Model B"), usual_.With(&R::passes, 0)}) {
    EXPECT_EQ(Outcome({slow_kernel_, other}), "fails 1");
  }
}

TEST_F(MeasureAgain, WhatIsExactOrHoldsIsMeasuredOnce) {
  EXPECT_EQ(Outcome({usual_, slow_kernel_}), "passes 1");
  EXPECT_EQ(Outcome({slow_kernel_.With(&R::extra_memset, true), usual_}), "fails 1");
}

}  // namespace
