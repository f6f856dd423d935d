// An ordinary suite with death tests, shared fixtures and an environment.
#include <gtest/gtest.h>

#include "audit/session.h"

namespace {

class Opened : public testing::Environment {
  void TearDown() override { session::Close(); }
};
const testing::Environment* const kOpened = testing::AddGlobalTestEnvironment(new Opened());

// CUDA cannot be used in a forked child once its parent has started it.
TEST(ForkedDeathTest, First) {
  EXPECT_EXIT(session::FailAfterAWait(), testing::ExitedWithCode(3), "");
}
TEST(ForkedDeathTest, Second) {
  EXPECT_EXIT(session::FailAfterAWait(), testing::ExitedWithCode(3), "");
}

TEST(Executed, Dies) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(session::FailAfterAnotherWait(), testing::ExitedWithCode(3), "");
}

TEST(Session, Uploads) { session::UploadInBackground(); }
TEST(Session, KeepsWorkspaces) { session::UseWorkspaces(); }
TEST(Session, LosesBlocks) { session::LoseBlocks(); }

class Warmed : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    session::Open();
    session::Warm();
  }
  static void TearDownTestSuite() { session::Cool(); }
};

TEST_F(Warmed, Once) {}
TEST_F(Warmed, Twice) {}

}  // namespace
