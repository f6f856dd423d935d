// AtMost and AtLeast: like testing::Le and testing::Ge, but they print a duration as a time.
#pragma once

#include <gpuexpect/values.h>

#include <chrono>
#include <ostream>
#include <string>
#include <type_traits>

namespace gpuexpect {

namespace detail {

// A whole number keeps all its digits.
std::string FormatNumber(double number);
std::string FormatDuration(std::chrono::duration<double, std::nano> duration);

// `Value` is a floating-point number or duration, so that no limit is rounded or wraps around.
template <typename Value>
class Bound {
 public:
  using is_gtest_matcher = void;

  Bound(Value limit, bool upper) : limit_(limit), upper_(upper) {}

  template <typename Actual>
  bool MatchAndExplain(const Actual& actual, std::ostream* /*explanation*/) const {
    static_assert(std::is_convertible_v<Actual, Value>,
                  "Bound a time with a duration, such as 20us, and anything else with a number.");
    const auto value = static_cast<Value>(actual);
    return upper_ ? value <= limit_ : value >= limit_;
  }
  void DescribeTo(std::ostream* out) const { Print(upper_ ? "is at most " : "is at least ", out); }
  void DescribeNegationTo(std::ostream* out) const {
    Print(upper_ ? "is more than " : "is less than ", out);
  }

 private:
  void Print(const char* relation, std::ostream* out) const {
    if constexpr (std::is_arithmetic_v<Value>) {
      *out << relation << FormatNumber(limit_);
    } else {
      *out << relation << FormatDuration(limit_);
    }
  }

  Value limit_;
  bool upper_;
};

using NumberBound = Bound<double>;
using DurationBound = Bound<std::chrono::duration<double, std::nano>>;

}  // namespace detail

inline detail::NumberBound AtMost(double limit) { return {limit, true}; }
inline detail::NumberBound AtLeast(double limit) { return {limit, false}; }

inline detail::DurationBound AtMost(std::chrono::duration<double, std::nano> limit) {
  return {limit, true};
}
inline detail::DurationBound AtLeast(std::chrono::duration<double, std::nano> limit) {
  return {limit, false};
}

}  // namespace gpuexpect
