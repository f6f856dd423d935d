#include "report/text/measuring_text.h"

#include <fmt/format.h>

#include <cmath>

#include "report/text/phrases.h"
#include "support/spelling.h"
#include "verdict/drift.h"

namespace gpuexpect::detail {
namespace {

std::string Billions(double value) {
  value /= 1e9;
  return value < 1e3 ? fmt::format("{:.4g}", value) : fmt::format("{:.0f}", value);
}

}  // namespace

std::string RatePhrase(const Rate& rate) {
  std::string text;
  if (rate.bytes_per_second > 0) text = Billions(rate.bytes_per_second) + " GB/s";
  if (rate.share_of_peak > 0)
    text += fmt::format(" ({:.1f}% of the peak bandwidth)", 100 * rate.share_of_peak);
  if (rate.operations_per_second > 0)
    text += (text.empty() ? "" : ", ") + Billions(rate.operations_per_second) + " GFLOP/s";
  return text;
}

std::string DriftWarning(std::string_view body, double drift) {
  return fmt::format(
      "Warning: {} is not repeatable: its last passes take {:.1f}% {} GPU time than its first. If "
      "it changes its own input, restore that in {}.",
      body, 100 * std::abs(drift), drift > 0 ? "more" : "less",
      Spelt(BeforeEachOption(), "before_each"));
}

std::string MeasuringLines(const Trace& trace, const Timing& timing) {
  // With only one process to go by, a smaller change may be chance.
  constexpr double kLeastDrift = 0.1;
  std::string text;
  for (const auto& [kernel, rate] : RatesOf(trace, timing.measurements))
    text += fmt::format("\n  {}: {}", ShortName(kernel), RatePhrase(rate));
  const std::optional<double> drift = DriftOf(timing, kLeastDrift);
  return drift && !timing.why_disturbed ? text + "\n" + DriftWarning("the body", *drift) : text;
}

}  // namespace gpuexpect::detail
