// Run by ci_test.cpp. Its tests check the recording that the variable RECORDING names.
#include <gpuexpect/gpuexpect.h>

#include <cstdlib>
#include <iostream>

namespace {

namespace ge = gpuexpect;

ge::Recording Given() {
  const char* path = std::getenv("RECORDING");
  return ge::Recording::Load(path != nullptr ? path : "");
}

TEST(Replay, Baseline) { GPU_EXPECT_BASELINE(Given()); }
TEST(Replay, Async) { EXPECT_THAT(Given(), ge::IsAsync()); }
TEST(Replay, Waits) { EXPECT_THAT(Given(), testing::Not(ge::IsAsync())); }
TEST(Replay, Span) { EXPECT_THAT(Given(), ge::Span(ge::AtMost(std::chrono::seconds(1)))); }
TEST(Replay, Misspelt) { EXPECT_THAT(Given(), ge::HappensBefore(ge::Kernels("no"), ge::Copies())); }

TEST(Replay, Named) {
  GPU_EXPECT_BASELINE(Given(), ge::BaselineOptions().Name("<a href=\"x\">\n`|,::%"));
}

class Sized : public testing::TestWithParam<int> {};
TEST_P(Sized, Baseline) { GPU_EXPECT_BASELINE(Given()); }
INSTANTIATE_TEST_SUITE_P(Two, Sized, testing::Values(1, 2));

template <typename T>
class Typed : public testing::Test {};
using Types = testing::Types<int, float>;
TYPED_TEST_SUITE(Typed, Types, );
TYPED_TEST(Typed, Baseline) { GPU_EXPECT_BASELINE(Given()); }

TEST(Machine, Devices) {
  const char* devices = std::getenv("CUDA_VISIBLE_DEVICES");
  std::cout << "sees [" << (devices != nullptr ? devices : "all") << "]\n";
  EXPECT_EQ(std::getenv("GPUEXPECT_USE_CTEST_GPU"), nullptr);
}

}  // namespace
