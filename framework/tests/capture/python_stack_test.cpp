#include "capture/host/python_stack.h"

#include "support/command.h"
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

class EveryPython : public testing::TestWithParam<const char*> {};

TEST_P(EveryPython, GivesLinesWithoutTheInterpretersLock) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "Python cannot load a library that was built with a sanitizer";
#endif
  const std::string python =
      SOURCE_FOLDER "/.deps/python" + std::string(GetParam()) + "/bin/python";
  if (!std::filesystem::exists(python)) GTEST_SKIP() << "scripts/install-test-tools installs it";
  const TemporaryFolder folder;
  const std::string script = folder / "caf\u00e9 \u4e2d.py";
  WriteFile(script, R"(import ctypes, sys, threading, time
lines = ctypes.CDLL(sys.argv[1])
lines.Prepare()
while not lines.IsReady(): time.sleep(0.001)
lines.Print()
read = lambda: lines.Print()
def total():
    return sum(
        read() for _ in range(1))
total()
thread = threading.Thread(target=read); thread.start(); thread.join()
)");
  const CommandResult result = RunCommand({"timeout", "60", python, script, PYTHON_LINES});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, Says("[caf\u00e9 \u4e2d.py:5 ]", ".py:6 ,", ".py:9 ,", ".py:8 total,",
                                  ".py:10 ]", ".py:6 ,threading.py:", "at exit []"));
}

INSTANTIATE_TEST_SUITE_P(Version, EveryPython,
                         testing::Values("3.10", "3.11", "3.12", "3.13", "3.14"));

}  // namespace
