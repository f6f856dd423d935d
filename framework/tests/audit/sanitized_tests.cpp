// A suite that makes no CUDA call.
#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>
#include <new>

TEST(Checks, AbortOnce) { EXPECT_DEATH(std::abort(), ""); }
TEST(Checks, AbortAgain) { EXPECT_DEATH(std::abort(), ""); }

TEST(Heap, WorksInEveryForm) {
  struct alignas(256) Line {
    std::string text;
  };
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(std::make_unique<Line>().get()) % alignof(Line), 0U);
  EXPECT_EQ(std::make_unique<Line[]>(3)[2].text, "");    // NOLINT(modernize-avoid-c-arrays)
  EXPECT_EQ(std::make_unique<std::string[]>(3)[2], "");  // NOLINT(modernize-avoid-c-arrays)
  EXPECT_EQ(*std::unique_ptr<int>(new (std::nothrow) int(4)), 4);
}
