#include "gtest/skip.h"

#include <gpuexpect/gpu_test.h>
#include <gpuexpect/record.h>
#include <gtest/gtest-spi.h>

#include <string>
#include <tuple>

#include "gtest/ci_output.h"
#include "gtest/turns.h"
#include "support/settings.h"

namespace gpuexpect::detail {
namespace {

using Result = ::testing::TestPartResult;

// Any test macro or matcher brings this file into a program, with CMake or without.
[[maybe_unused]] const bool kJoined = gpuexpect_join_comparison();

Result Report(Result::Type type, CallSite site, const std::string& message) {
  // What GTEST_SKIP and FAIL do, but with the user's line rather than this one.
  ::testing::internal::AssertHelper(type, site.file, site.line, message.c_str()) =
      ::testing::Message();
  return {type, site.file, site.line, message.c_str()};
}

Result SkipOrFail(CallSite site, const std::string& reason, const char* setting = kRequireGpu) {
  if (const std::optional<std::string> failure = FailureUnder(setting, reason)) {
    WatchForFailure(nullptr, site);
    return Report(Result::kFatalFailure, site, *failure);
  }
  return Report(Result::kSkip, site, "gpuexpect: " + reason);
}

class Silencer : public ::testing::EmptyTestEventListener {
 public:
  void Begin() {
    if (!reporter_)
      reporter_.emplace(::testing::ScopedFakeTestPartResultReporter::INTERCEPT_ALL_THREADS,
                        &dropped_);
  }

 private:
  void OnTestEnd(const ::testing::TestInfo& /*test*/) override { reporter_.reset(); }

  ::testing::TestPartResultArray dropped_;
  std::optional<::testing::ScopedFakeTestPartResultReporter> reporter_;
};

}  // namespace

bool StayInTest() {
  if (GTEST_FLAG_GET(catch_exceptions)) return false;
  InstalledListener<Silencer>().Begin();
  return true;
}

bool ClaimGpu() noexcept {
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const CallSite site{test.file(), test.line()};
  try {
    const std::optional<std::string> reason = WhyNoGpu();
    if (reason) std::ignore = SkipOrFail(site, "no GPU can be used: " + *reason);
    return !reason;
  } catch (const Error& error) {
    std::ignore = Report(Result::kFatalFailure, site, error.what());
    return false;
  }
}

void LeaveTestUnlessRecorded(const std::optional<std::string>& why_not_recorded, CallSite site) {
  if (why_not_recorded) throw ::testing::AssertionException(SkipOrFail(site, *why_not_recorded));
}

void LeaveTestUnlessProfiled(const std::optional<std::string>& why_not_profiled, CallSite site) {
  if (why_not_profiled)
    throw ::testing::AssertionException(SkipOrFail(site, *why_not_profiled, kRequireProfiling));
}

void SkipForLackOfEvidence(const std::string& reason, CallSite site) {
  std::ignore = Report(Result::kSkip, site, "gpuexpect: " + reason);
}

void SkipForLackOfProfiling(const std::string& reason, CallSite site) {
  std::ignore = SkipOrFail(site, reason, kRequireProfiling);
}

}  // namespace gpuexpect::detail
