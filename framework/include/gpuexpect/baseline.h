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
  // How much worse timing may get: a share of a time (0.05 is 5%), or an amount of a ratio.
  [[nodiscard]] BaselineOptions Tolerance(double tolerance) const {
    return With(&detail::BaselineRules::figures, {"*", tolerance, /*only_timing=*/true});
  }
  // The same for any figures, those of memory and of kernels' resources too.
  [[nodiscard]] BaselineOptions Tolerance(std::string figures, double tolerance) const {
    return With(&detail::BaselineRules::figures, {std::move(figures), tolerance});
  }
  [[nodiscard]] BaselineOptions Ignore(std::string figures) const {
    return With(&detail::BaselineRules::figures, {std::move(figures), std::nullopt});
  }
  // `entries` is a glob for a section of the structure and an entry in it, such as
  // "calls cudaEvent*". A rule for kernels or transfers also covers their calls and edges.
  [[nodiscard]] BaselineOptions IgnoreStructure(std::string entries) const {
    return With(&detail::BaselineRules::structure, {std::move(entries), std::nullopt});
  }
  // Their counts may differ from the baseline's by this share, either way.
  [[nodiscard]] BaselineOptions CountTolerance(std::string entries, double share) const {
    return With(&detail::BaselineRules::structure, {std::move(entries), share});
  }
  // Fails where the test would be skipped because something cannot be judged, as GPUEXPECT_STRICT=1
  // does for every test.
  [[nodiscard]] BaselineOptions Strict() const {
    BaselineOptions changed = *this;
    changed.spec_.strict = true;
    return changed;
  }

 private:
  friend const detail::BaselineSpec& SpecOf(const BaselineOptions& options) {
    return options.spec_;
  }

  [[nodiscard]] BaselineOptions With(
      std::vector<detail::ToleranceSpec> detail::BaselineRules::* list,
      detail::ToleranceSpec rule) const {
    BaselineOptions changed = *this;
    (changed.spec_.rules.*list).push_back(std::move(rule));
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
