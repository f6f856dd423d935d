#include "capture/host/call_stacks.h"

#include <array>
#include <set>

#include "capture/unoptimised.h"
#include "support/program.h"

namespace gpuexpect::detail {
namespace {

TEST(CallStacks, GiveThisFileAndLine) {
  const int line = __LINE__ + 1;
  const std::shared_ptr<const Stack> stack = Symbolize(CurrentStack());
  ASSERT_FALSE(stack->empty());
  EXPECT_THAT(stack->front().file, testing::EndsWith("call_stacks_test.cpp"));
  EXPECT_EQ(stack->front().line, line);
  EXPECT_THAT(stack->front().function, Says("CallStacks_GiveThisFileAndLine_Test::TestBody"));
  EXPECT_EQ(stack->front().module, "capture_tests");
}

// The callers have frames of one size, so the stack pointer is the same below each.
template <std::uint64_t kCaller>
__attribute__((noinline)) std::uint64_t HashBelow(int depth) {  // NOLINT(misc-no-recursion)
  const volatile std::uint64_t own_code = kCaller;
  return (depth > 0 ? HashBelow<0>(depth - 1) : CurrentStack().Hash()) + (own_code - kCaller);
}

TEST(CallStacks, AreTheSameOnlyForTheSameCallers) {
  std::array<std::set<std::uint64_t>, 3> by_caller;
  std::set<std::uint64_t> all;
  const std::array callers{&HashBelow<1>, &HashBelow<2>, &HashBelow<3>};
  for (volatile std::size_t round = 0; round < 30; round = round + 1) {
    const std::uint64_t hash = callers.at(round % 3)(4);
    by_caller.at(round % 3).insert(hash);
    all.insert(hash);
  }
  EXPECT_THAT(by_caller, testing::Each(testing::SizeIs(1)));
  EXPECT_EQ(all.size(), 3U);
}

TEST(CallStacks, DebugBuildKeepsTheLinesAfterATemplateThatTwoSourceFilesHave) {
  const auto expect_a_line = [] {
    EXPECT_THAT(*Symbolize(CurrentStack()),
                testing::Contains(
                    testing::Field(&SourceLocation::file, testing::EndsWith("unoptimised.h"))));
  };
  CallFromThreeTemplates(expect_a_line);
  CallFromTheMiddleTemplate(expect_a_line);
}

}  // namespace
}  // namespace gpuexpect::detail
