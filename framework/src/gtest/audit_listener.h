// gpuexpect_audit compiles this into a test program, once, against that program's own GoogleTest.
#pragma once

#include <cxxabi.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <atomic>
#include <string>

#include "../api/suite_audit.h"

namespace gpuexpect {
namespace detail {

// How many function-local static variables this thread is initialising.
inline int& StaticInitializerDepth() {
  static thread_local int depth = 0;
  return depth;
}

class AuditListener : public ::testing::EmptyTestEventListener {
 public:
  explicit AuditListener(const AuditSetUp& set_up)
      : audit_(set_up, [] { return StaticInitializerDepth() > 0; }) {}

 private:
  static std::string NameOf(const ::testing::TestInfo& test) {
    return std::string(test.test_suite_name()) + "." + test.name();
  }

  void OnTestProgramStart(const ::testing::UnitTest& program) override {
    for (int suite = 0; suite < program.total_test_suite_count(); ++suite) {
      for (int at = 0; at < program.GetTestSuite(suite)->total_test_count(); ++at) {
        const ::testing::TestInfo& test = *program.GetTestSuite(suite)->GetTestInfo(at);
        const std::string name = NameOf(test);
        audit_.AddTest(name.c_str(), test.file(), name.find("DISABLED_") == std::string::npos);
      }
    }
  }

  void OnEnvironmentsSetUpStart(const ::testing::UnitTest& /*program*/) override {
    audit_.BeginShared();
  }
  void OnEnvironmentsSetUpEnd(const ::testing::UnitTest& /*program*/) override {
    audit_.EndSetUp("environments");
  }

  // No event follows SetUpTestSuite, and none comes before TearDownTestSuite.
  void OnTestSuiteStart(const ::testing::TestSuite& /*suite*/) override {
    audit_.BeginShared();
    suite_is_set_up_ = false;
  }

  void OnTestStart(const ::testing::TestInfo& /*test*/) override {
    if (!suite_is_set_up_) audit_.EndSetUp("suite");
    suite_is_set_up_ = true;
    audit_.BeginTest();
    audit_.UseShared("environments");
    audit_.UseShared("suite");
  }

  // GoogleTest tells its own printer last, so the failure still counts there.
  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (const char* failure =
            audit_.EndTest(NameOf(test).c_str(), test.file(), test.line(), test.result()->Passed()))
      ADD_FAILURE_AT(test.file(), test.line()) << failure;
    audit_.BeginShared();
  }

  void OnTestSuiteEnd(const ::testing::TestSuite& /*suite*/) override {
    if (const char* failure = audit_.EndTearDown("suite")) ADD_FAILURE_AT(nullptr, -1) << failure;
  }

  void OnEnvironmentsTearDownStart(const ::testing::UnitTest& /*program*/) override {
    audit_.BeginShared();
  }
  void OnEnvironmentsTearDownEnd(const ::testing::UnitTest& /*program*/) override {
    if (const char* failure = audit_.EndTearDown("environments"))
      ADD_FAILURE_AT(nullptr, -1) << failure;
  }

  void OnTestIterationEnd(const ::testing::UnitTest& /*program*/, int /*iteration*/) override {
    if (const char* failure = audit_.Finish()) ADD_FAILURE_AT(nullptr, -1) << failure;
  }

  SuiteAudit audit_;
  bool suite_is_set_up_ = false;
};

// GoogleTest owns the listener.
inline bool InstallAudit(const AuditSetUp& set_up) {
  ::testing::UnitTest::GetInstance()->listeners().Append(new AuditListener(set_up));
  return true;
}

// Looked up at the first use, since the loader's lock must not be taken while a guard is held.
enum GuardStep : unsigned char { kAcquire, kRelease, kAbort };
template <typename Result>
Result InCppRuntime(GuardStep step, __cxxabiv1::__guard* guard) {
  static std::atomic<void*> functions[3] = {{nullptr}, {nullptr}, {nullptr}};  // Needs no guard.
  if (functions[kAcquire] == nullptr) {
    functions[kRelease] = dlsym(RTLD_NEXT, "__cxa_guard_release");
    functions[kAbort] = dlsym(RTLD_NEXT, "__cxa_guard_abort");
    functions[kAcquire] = dlsym(RTLD_NEXT, "__cxa_guard_acquire");
  }
  return reinterpret_cast<Result (*)(__cxxabiv1::__guard*)>(functions[step].load())(guard);
}

}  // namespace detail
}  // namespace gpuexpect

// The compiler calls these around the initialiser of a function-local static variable. That runs in
// whichever test comes first, so the audit has to leave it out, and nothing on the stack shows it.
// They are weak because a sanitizer may bring its own.
// NOLINTBEGIN(bugprone-reserved-identifier,misc-definitions-in-headers,readability-inconsistent-*)
namespace __cxxabiv1 {

extern "C" __attribute__((weak)) int __cxa_guard_acquire(__guard* guard) {
  const int first = gpuexpect::detail::InCppRuntime<int>(gpuexpect::detail::kAcquire, guard);
  gpuexpect::detail::StaticInitializerDepth() += first;
  return first;
}

extern "C" __attribute__((weak)) void __cxa_guard_release(__guard* guard) noexcept {
  --gpuexpect::detail::StaticInitializerDepth();
  gpuexpect::detail::InCppRuntime<void>(gpuexpect::detail::kRelease, guard);
}

extern "C" __attribute__((weak)) void __cxa_guard_abort(__guard* guard) noexcept {
  --gpuexpect::detail::StaticInitializerDepth();
  gpuexpect::detail::InCppRuntime<void>(gpuexpect::detail::kAbort, guard);
}

}  // namespace __cxxabiv1
// NOLINTEND(bugprone-reserved-identifier,misc-definitions-in-headers,readability-inconsistent-*)
