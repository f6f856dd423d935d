#include "capture/host/python_stack.h"

#include "support/program.h"

namespace {

using PythonStack = ProgramTest;

TEST_F(PythonStack, WaitIsBlamedOnTheUsersOwnFrame) {
  p_.Launch("k", a_).Sync(a_).call().stack =
      std::make_shared<const ge::detail::Stack>(ge::detail::PythonFrames(
          "Stack (most recent call first):\n"
          "  File \"/env/site-packages/torch/_tensor.py\", line 9 in __repr__\n"
          "  File \"/src/my \", line 1 in.py\", line 21 in train\n"
          "  File \"/src/main.py\", line 3 in <module>\n"));
  EXPECT_THAT(FailureOf(p_.Run(), ge::IsAsync()),
              Says("at my \", line 1 in.py:21 in train()", ".item()"));
}

}  // namespace
