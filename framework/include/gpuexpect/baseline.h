// GPU_EXPECT_BASELINE(run) and GPU_EXPECT_BASELINE(run, options): compares a recording with the
// running test's stored baseline. See docs/baselines.md.
#pragma once

#include <gpuexpect/detail/call_site.h>
#include <gpuexpect/recording.h>

#include <string>
#include <utility>

namespace gpuexpect {

class BaselineOptions {
 public:
  // Tells several baselines of one test apart.
  [[nodiscard]] BaselineOptions Name(std::string name) const {
    BaselineOptions changed = *this;
    changed.name_ = std::move(name);
    return changed;
  }

 private:
  friend const std::string& NameOf(const BaselineOptions& options) { return options.name_; }

  std::string name_;
};

namespace detail {

void ExpectBaseline(CallSite site, const Recording& recording, const BaselineOptions& options = {});

}  // namespace detail
}  // namespace gpuexpect

#define GPU_EXPECT_BASELINE(...) \
  ::gpuexpect::detail::ExpectBaseline({__FILE__, __LINE__}, __VA_ARGS__)
