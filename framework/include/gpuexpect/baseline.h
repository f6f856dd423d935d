// GPU_EXPECT_BASELINE(run) and GPU_EXPECT_BASELINE(run, options): compares a recording with the
// running test's stored baseline. See docs/baselines.md.
#pragma once

#include <gpuexpect/detail/call_site.h>
#include <gpuexpect/detail/specs.h>
#include <gpuexpect/recording.h>

#include <string>
#include <utility>

namespace gpuexpect {

// Each setter returns a changed copy. `figures` is a glob for names such as "span_us" and
// "kernel_time_us gemm*". It must match one, and the last setter that matches a figure applies.
class BaselineOptions {
 public:
  // Tells several baselines of one test apart.
  [[nodiscard]] BaselineOptions Name(std::string name) const {
    BaselineOptions changed = *this;
    changed.spec_.name = std::move(name);
    return changed;
  }
  // How much worse a figure may get: a share of a time (0.05 is 5%), or an amount of a ratio.
  [[nodiscard]] BaselineOptions Tolerance(double tolerance) const { return With({"*", tolerance}); }
  [[nodiscard]] BaselineOptions Tolerance(std::string figures, double tolerance) const {
    return With({std::move(figures), tolerance});
  }
  [[nodiscard]] BaselineOptions Ignore(std::string figures) const {
    return With({std::move(figures), std::nullopt});
  }
  // Fails when timing is undecided, as GPUEXPECT_STRICT=1 does for every test.
  [[nodiscard]] BaselineOptions Strict() const {
    BaselineOptions changed = *this;
    changed.spec_.strict = true;
    return changed;
  }

 private:
  friend const detail::BaselineSpec& SpecOf(const BaselineOptions& options) {
    return options.spec_;
  }

  [[nodiscard]] BaselineOptions With(detail::ToleranceSpec rule) const {
    BaselineOptions changed = *this;
    changed.spec_.tolerances.push_back(std::move(rule));
    return changed;
  }

  detail::BaselineSpec spec_;
};

namespace detail {

void ExpectBaseline(CallSite site, const Recording& recording, const BaselineOptions& options = {});

}  // namespace detail
}  // namespace gpuexpect

#define GPU_EXPECT_BASELINE(...) \
  ::gpuexpect::detail::ExpectBaseline({__FILE__, __LINE__}, __VA_ARGS__)
