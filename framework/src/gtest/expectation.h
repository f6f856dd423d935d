// What every matcher is made of.
#pragma once

#include <gpuexpect/matchers.h>

#include <optional>
#include <string>
#include <utility>

#include "api/claim.h"
#include "gtest/ci_output.h"
#include "gtest/skip.h"

namespace gpuexpect::detail {

inline std::optional<std::string> WhyEmpty(const Recording& recording) {
  return recording.WhyNotRecorded();
}
inline std::optional<std::string> WhyEmpty(const experimental::DelayReport& report) {
  return report.why_not_run;
}

inline const Recording* RecordingIn(const Recording& recording) { return &recording; }
inline const Recording* RecordingIn(const experimental::DelayReport& /*report*/) { return nullptr; }

template <typename Subject>
class Expectation {
 public:
  using is_gtest_matcher = void;

  Expectation(ClaimOf<Subject> claim, CallSite site) : claim_(std::move(claim)), site_(site) {}

  bool MatchAndExplain(const Subject& subject, std::ostream* explanation) const try {
    const Recording* run = RecordingIn(subject);
    WatchForFailure(run, site_);
    LeaveTestUnlessRecorded(WhyEmpty(subject), site_);
    if (claim_.needs_profiling && run != nullptr)
      LeaveTestUnlessProfiled(experimental::WhyNoProfiling(*run), site_);
    const Judgement judgement = claim_.judge(subject);
    if (judgement.figure) RecordFigure(judgement.figure->first, judgement.figure->second);
    if (explanation != nullptr) *explanation << Explanation(claim_, subject, judgement.verdict);
    return judgement.verdict.holds;
  } catch (const ::testing::AssertionException&) {
    if (!StayInTest()) throw;
    return true;
  }
  void DescribeTo(std::ostream* out) const { *out << claim_.description; }
  void DescribeNegationTo(std::ostream* out) const { *out << claim_.negation; }

 private:
  ClaimOf<Subject> claim_;
  CallSite site_;
};

template <typename Value>
Limit<Value> LimitOf(const ::testing::Matcher<Value>& bound) {
  return {[bound](Value value) { return bound.Matches(value); },
          ::testing::DescribeMatcher<Value>(bound), ::testing::DescribeMatcher<Value>(bound, true)};
}

template <typename Subject>
::testing::Matcher<const Subject&> ClaimMatcher(ClaimOf<Subject> claim, CallSite site) {
  return Expectation<Subject>(std::move(claim), site);
}

}  // namespace gpuexpect::detail
