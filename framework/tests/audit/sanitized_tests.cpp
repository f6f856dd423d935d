// A suite that makes no CUDA call.
#include <gtest/gtest.h>

#include <cstdlib>

TEST(Checks, AbortOnce) { EXPECT_DEATH(std::abort(), ""); }
TEST(Checks, AbortAgain) { EXPECT_DEATH(std::abort(), ""); }
