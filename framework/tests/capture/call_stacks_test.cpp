#include "capture/host/call_stacks.h"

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

}  // namespace
}  // namespace gpuexpect::detail
