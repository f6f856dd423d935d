// What every matcher is made of.
#pragma once

#include <gpuexpect/matchers.h>

#include <functional>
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

// The verdict's explanation continues the subject's own text, such as "49 operations".
// `elaborate` adds what is only worth working out for a message.
template <typename Subject = Recording>
class Expectation {
 public:
  using is_gtest_matcher = void;
  using Elaborate = std::function<std::string(const Subject&)>;

  Expectation(std::string description, std::string negation, CallSite site,
              std::function<Verdict(const Subject&)> judge, Elaborate elaborate = nullptr)
      : description_(std::move(description)),
        negation_(std::move(negation)),
        site_(site),
        judge_(std::move(judge)),
        elaborate_(std::move(elaborate)) {}

  bool MatchAndExplain(const Subject& subject, std::ostream* explanation) const try {
    WatchForFailure(RecordingIn(subject), site_);
    LeaveTestUnlessRecorded(WhyEmpty(subject), site_);
    const Verdict verdict = judge_(subject);
    if (explanation != nullptr) {
      *explanation << verdict.explanation << (elaborate_ && !verdict ? elaborate_(subject) : "");
    }
    return verdict.holds;
  } catch (const ::testing::AssertionException&) {
    if (!StayInTest()) throw;
    return true;
  }
  void DescribeTo(std::ostream* out) const { *out << description_; }
  void DescribeNegationTo(std::ostream* out) const { *out << negation_; }

 private:
  std::string description_;
  std::string negation_;
  CallSite site_;
  std::function<Verdict(const Subject&)> judge_;
  Elaborate elaborate_;
};

template <typename Value>
Limit<Value> LimitOf(const ::testing::Matcher<Value>& bound) {
  return {[bound](Value value) { return bound.Matches(value); },
          ::testing::DescribeMatcher<Value>(bound), ::testing::DescribeMatcher<Value>(bound, true)};
}

inline RecordingMatcher ClaimMatcher(const Claim& claim, CallSite site) {
  const auto judge = [=](const Recording& run) {
    if (claim.needs_profiling) LeaveTestUnlessProfiled(experimental::WhyNoProfiling(run), site);
    const Judgement judgement = claim.judge(run);
    if (judgement.figure) RecordFigure(judgement.figure->first, judgement.figure->second);
    return judgement.verdict;
  };
  return Expectation<>(claim.description, claim.negation, site, judge, claim.elaborate);
}

}  // namespace gpuexpect::detail
