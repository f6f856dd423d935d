// What every matcher is made of.
#pragma once

#include <gpuexpect/matchers.h>

#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

#include "gtest/ci_output.h"
#include "gtest/skip.h"

namespace gpuexpect::detail {

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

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

inline std::string Printed(Duration value) { return FormatDuration(value); }
inline std::string Printed(double value) { return Text(value); }
inline std::string Printed(std::size_t value) { return Text(value); }

inline void RecordValue(const std::string& figure, Duration value) {
  RecordFigure(figure + " in us", Text(std::chrono::duration<double, std::micro>(value).count()));
}
template <typename Number>
void RecordValue(const std::string& figure, Number value) {
  RecordFigure(figure, Text(value));
}

// `figure` is a noun with no article, such as "span of Kernels()".
template <typename Value, typename Query>
RecordingMatcher Bounded(const std::string& figure, const ::testing::Matcher<Value>& bound,
                         CallSite site, const Query& query,
                         const Expectation<>::Elaborate& elaborate = nullptr) {
  const auto describe = [&](bool negation) {
    return Text("the ", figure, " ", ::testing::DescribeMatcher<Value>(bound, negation));
  };
  return Expectation<>(
      describe(false), describe(true), site,
      [=](const Recording& run) {
        const Value value = query(run);
        RecordValue(figure, value);
        return Verdict{bound.Matches(value), Text("whose ", figure, " is ", Printed(value))};
      },
      elaborate);
}

}  // namespace gpuexpect::detail
