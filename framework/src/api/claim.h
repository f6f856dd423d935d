// What a test can claim of a recording. A front turns each into a matcher or an assertion.
#pragma once

#include <gpuexpect/bounds.h>
#include <gpuexpect/core.h>

#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

namespace gpuexpect::detail {

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

// The values that a figure may have. Both texts continue its name, as "is at most 3" does.
template <typename Value>
struct Limit {
  std::function<bool(Value)> admits;
  std::string text;
  std::string negation;
};

// With Bound's rules and words. Throws Error unless there is an end, and some value between them.
template <typename Value, typename End>
Limit<Value> Between(std::optional<End> least, std::optional<End> most) {
  if (!least && !most) throw Error("give at_least, at_most or both");
  if (least && most && *least > *most) throw Error("at_least is more than at_most");
  std::ostringstream text;
  if (least) Bound(*least, false).DescribeTo(&text);
  if (least && most) text << ", and ";
  if (most) Bound(*most, true).DescribeTo(&text);
  return {[=](Value value) {
            return (!least || Bound(*least, false).MatchAndExplain(value, nullptr)) &&
                   (!most || Bound(*most, true).MatchAndExplain(value, nullptr));
          },
          text.str(), ""};
}

struct Judgement {
  Verdict verdict;  // Its explanation continues the recording's own text, such as "49 operations".
  // The name and the value of what was measured, for the test's XML.
  std::optional<std::pair<std::string, std::string>> figure{};
};

// Both functions throw CannotJudge.
template <typename Subject>
struct ClaimOf {
  using Elaborate = std::function<std::string(const Subject&)>;

  std::string description;
  std::string negation;
  std::function<Judgement(const Subject&)> judge;
  Elaborate elaborate{};  // Adds what is only worth working out for the message of a failure.
  bool needs_profiling = false;
};
using Claim = ClaimOf<Recording>;

// The verdict's explanation, and for a failure what is only worth working out then.
template <typename Subject>
std::string Explanation(const ClaimOf<Subject>& claim, const Subject& subject,
                        const Verdict& verdict) {
  return verdict.explanation + (claim.elaborate && !verdict ? claim.elaborate(subject) : "");
}

// As GoogleTest lays a failure out, for a front that has no such habit of its own.
template <typename Subject>
std::string FailureText(const ClaimOf<Subject>& claim, const Subject& subject,
                        const Verdict& verdict) {
  return Text("Expected: ", claim.description, "\n  Actual: ", subject, ", ",
              Explanation(claim, subject, verdict));
}

inline std::string Printed(Duration value) { return FormatDuration(value); }
inline std::string Printed(double value) { return Text(value); }
inline std::string Printed(std::size_t value) { return Text(value); }

inline std::pair<std::string, std::string> FigureOf(const std::string& name, Duration value) {
  return {name + " in us", Text(std::chrono::duration<double, std::micro>(value).count())};
}
template <typename Number>
std::pair<std::string, std::string> FigureOf(const std::string& name, Number value) {
  return {name, Text(value)};
}

// `figure` is a noun with no article, such as "span of Kernels()".
template <typename Value, typename Query>
Claim Bounded(const std::string& figure, const Limit<Value>& limit, const Query& query,
              Claim::Elaborate elaborate = nullptr) {
  return {Text("the ", figure, " ", limit.text), Text("the ", figure, " ", limit.negation),
          [=](const Recording& run) {
            const Value value = query(run);
            return Judgement{{limit.admits(value), Text("whose ", figure, " is ", Printed(value))},
                             FigureOf(figure, value)};
          },
          std::move(elaborate)};
}

}  // namespace gpuexpect::detail
