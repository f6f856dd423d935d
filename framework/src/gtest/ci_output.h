// What tests give to CI besides their result: properties in GoogleTest's XML, the recording of a
// failure, and under GitHub Actions an annotation and a section of the job summary for each
// failure.
#pragma once

#include <gpuexpect/recording.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>

namespace gpuexpect::detail {

struct CheckedBaseline;

// Installs it on first use, which works under any main. GoogleTest owns it.
template <typename Listener>
Listener& InstalledListener() {
  static auto* const kListener = [] {
    auto* listener = new Listener();
    ::testing::UnitTest::GetInstance()->listeners().Append(listener);
    return listener;
  }();
  return *kListener;
}

// Does nothing outside a test.
void RecordFigure(std::string_view name, const std::string& value);

// "Suite.Test", or empty outside a test.
std::string RunningTestName();

// The running test's next failure is about this recording, which may be null. If it is that of a
// baseline, that gives the summary its table and the recording a page.
void WatchForFailure(const Recording* recording, CallSite site,
                     const CheckedBaseline* baseline = nullptr);

}  // namespace gpuexpect::detail
