#include "capture/host/python_stack.h"

#include "capture/host/python_names.h"
#include "support/command.h"
#include "support/program.h"
#include "trace/symbols.h"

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

TEST_F(PythonStack, ComprehensionIsOneFrameWithItsFunctionInEveryVersion) {
  EXPECT_THAT(ge::detail::PythonFrames("  File \"/src/a.py\", line 6 in <listcomp>\n"
                                       "  File \"/src/a.py\", line 5 in <dictcomp>\n"
                                       "  File \"/src/a.py\", line 4 in train\n"
                                       "  File \"/src/a.py\", line 9 in <module>\n"),
              testing::ElementsAre(testing::Field(&ge::SourceLocation::line, 6),
                                   testing::Field(&ge::SourceLocation::line, 9)));
}

TEST_F(PythonStack, FunctionHasItsPackageAndItsClass) {
  const TemporaryFolder folder;
  std::filesystem::create_directories(folder / "mylib/vision");
  WriteFile(folder / "mylib/__init__.py", "def fit(): pass\n");
  const std::string file = folder / "mylib/vision/layers.py";
  WriteFile(file, R"py(class Router:
    """
def decoy():
    """
    def forward(self,
x):  # (
        return [y for y in x]

# class Decoy:
    class Gate: pass
class Attention(Router):
    @cached(lambda: ")")
    async def forward(self):
        def inner(): \
pass
        return inner
def forward(): pass
)py");
  const auto name = [&](int line, const char* own) {
    return ge::detail::DottedName(file, line, own);
  };
  EXPECT_EQ(name(7, "forward"), "mylib.vision.layers.Router.forward");
  EXPECT_EQ(name(7, "<listcomp>"), "mylib.vision.layers.Router.forward");
  EXPECT_EQ(name(12, "forward"), "mylib.vision.layers.Attention.forward");
  EXPECT_EQ(name(15, "inner"), "mylib.vision.layers.Attention.forward.inner");
  EXPECT_EQ(name(16, "torch_dynamo_resume_in_forward_at_14"),
            "mylib.vision.layers.Attention.forward");
  EXPECT_EQ(name(17, "forward"), "mylib.vision.layers.forward");
  EXPECT_EQ(name(17, "<module>"), "");
  EXPECT_EQ(ge::detail::DottedName(folder / "mylib/__init__.py", 1, "fit"), "mylib.fit");
}

TEST_F(PythonStack, GlobWithoutADotIsForTheFunctionsOwnName) {
  using ge::detail::MatchesFunction;
  EXPECT_TRUE(MatchesFunction("save_*", "mylib.io.Writer.save_all"));
  EXPECT_FALSE(MatchesFunction("save_*", "mylib.save_utils.load"));
  EXPECT_TRUE(MatchesFunction("Writer.save_*", "mylib.io.Writer.save_all"));
  EXPECT_FALSE(MatchesFunction("Reader.save_*", "mylib.io.Writer.save_all"));
}

TEST_F(PythonStack, StepOfTheBackwardPassIsItsNodeOrWhatTheEngineHasCalled) {
  const auto step = [](const char* function) {
    return ge::detail::BackwardStepIn({"", "at::native::nonzero(at::Tensor const&)", function,
                                       "torch::autograd::Engine::evaluate_function(int)", "clone"});
  };
  EXPECT_EQ(step("torch::autograd::generated::IndexBackward0::apply(int&&)"), "IndexBackward0");
  EXPECT_EQ(step("torch::autograd::CopySlices::apply(int&&)"), "CopySlices");
  EXPECT_EQ(step("torch::autograd::CppNode<vision::RoiAlign>::apply(int&&)"), "vision::RoiAlign");
  EXPECT_EQ(step("c10d::Reducer::autograd_hook(unsigned long)"), "c10d::Reducer::autograd_hook");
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
  EXPECT_THAT(result.output,
              Says("[caf\u00e9 \u4e2d.py:5 ]", ".py:6 caf\u00e9 \u4e2d.<lambda>,",
                   ".py:9 caf\u00e9 \u4e2d.total,", ".py:8 caf\u00e9 \u4e2d.total,", ".py:10 ]",
                   "<lambda>,threading.py:", "threading.Thread.run,", "at exit []"));
}

INSTANTIATE_TEST_SUITE_P(Version, EveryPython,
                         testing::Values("3.10", "3.11", "3.12", "3.13", "3.14"));

}  // namespace
