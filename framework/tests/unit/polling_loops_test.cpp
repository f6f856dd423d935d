// A polling loop is the finding of the code that has the loop, and not of a function that it asks.
#include <sstream>

#include "findings/finding_maker.h"
#include "findings/source_loops.h"
#include "support/expectations.h"
#include "support/python_packages.h"
#include "support/sightings.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// The line in question has this word.
int MarkedLineIn(const std::string& source) {
  const std::string before = source.substr(0, source.find("HERE"));
  return 1 + static_cast<int>(std::count(before.begin(), before.end(), '\n'));
}

bool MarkedLineRepeats(const std::string& source, Language language) {
  std::istringstream text(source);
  return ReadLineOfLoop(text, language, MarkedLineIn(source)).value_or(LineOfLoop()).repeats;
}

TEST(SourceLoops, InCpp) {
  for (const char* source :
       {"void f() { while (HERE()) {} }", "do {\n  x = HERE();\n} while (x);",
        "do {\n} while (HERE());", "for (int i = 0; i < 1'000; ++i)\r\n  if (a)\r\n    HERE();",
        "for (;;) {\n  if (a) { b(\"}\", '}'); }\n  HERE();\n}",
        "while (Any(v, [](int) { return 1; }) &&\n       HERE()) {}"})
    EXPECT_TRUE(MarkedLineRepeats(source, Language::kCpp)) << source;
  for (const char* source :
       {"while (a) { b(); }\nHERE();", "for (;;) a();\nHERE();", "do {} while (a);\nHERE();",
        "// for a while\nHERE();  // do", "/* wait\n for it */ HERE(\"for\", waiting_for);",
        "#define CHECK(x) \\\n  do { x; } \\\n  while (0)\nvoid f() {\n  HERE();\n}"})
    EXPECT_FALSE(MarkedLineRepeats(source, Language::kCpp)) << source;
}

TEST(SourceLoops, InPython) {
  for (const char* source :
       {"def f():\n    while not HERE():\n        pass", "while a:\n\tif b:\n# c\n\n\t\tHERE()",
        "while (\n    a\n):\n    HERE()", "x = [HERE() for _ in y]"})
    EXPECT_TRUE(MarkedLineRepeats(source, Language::kPython)) << source;
  for (const char* source : {"for a in b:\n    c()\nHERE()  # while",
                             "def f():\n    \"\"\"Waits\nfor it.\"\"\"\n    HERE('for')"})
    EXPECT_FALSE(MarkedLineRepeats(source, Language::kPython)) << source;
}

TEST(SourceLoops, GeneratorDecidesIfItStopsAtTheFirstAnswer) {
  const auto decides = [](const char* source) {
    std::istringstream text(source);
    return ReadLineOfLoop(text, Language::kPython, 1).value_or(LineOfLoop()).decides;
  };
  EXPECT_TRUE(decides("assert any(job.done() for _ in range(5000))"));
  EXPECT_FALSE(decides("results = [job.step() for _ in range(5000)]"));
}

class PollingLoops : public testing::Test {
 protected:
  // The sources are innermost first, and the last is the test's. An empty one has no file.
  bool IsFinding(const std::vector<std::string>& sources, bool is_ready_at_once = false) {
    std::vector<SourceLocation> frames;
    for (const std::string& source : sources) {
      const std::string name = "F" + std::to_string(++files_);
      if (!source.empty()) WriteFile(folder_ / name, source);
      frames.push_back(InFunction(name + "()", folder_ / name, MarkedLineIn(source)));
    }
    FindingMaker maker;
    maker.AddTestFile(frames.back().file);
    Sighting poll = WaitBelow(frames, "cudaEventQuery");
    poll.call.action = Action::kQueryEvent;
    poll.avoided = is_ready_at_once;
    return maker.FindingOf(poll) && !maker.Avoids(poll);
  }

  const std::string asks_once_ = "return cudaEventQuery(HERE) == cudaSuccess;";
  const std::string spins_ = "while (!HERE()) {}";

 private:
  TemporaryFolder folder_;
  int files_ = 0;
};

TEST_F(PollingLoops, OfATestIsNoFinding) {
  EXPECT_FALSE(IsFinding({asks_once_, spins_}));
  EXPECT_FALSE(IsFinding({asks_once_, "return HERE();", "for (;;)\n if (HERE()) break;"}));
}

TEST_F(PollingLoops, OfTheCodeUnderTestIsOneEvenInALoopOfTheTest) {
  EXPECT_TRUE(IsFinding({"while (cudaEventQuery(HERE) != cudaSuccess) {}", spins_}));
  EXPECT_TRUE(IsFinding({asks_once_, spins_, spins_}));
  EXPECT_TRUE(IsFinding({"SPIN(cudaEventQuery(HERE));", "for (int size : sizes) HERE(size);"}));
}

TEST_F(PollingLoops, IsOneEvenIfItsFirstQueryFindsTheWorkDone) {
  const std::string calls = "HERE();";
  EXPECT_TRUE(
      IsFinding({"while (a && cudaStreamQuery(HERE) == cudaErrorNotReady) {}", calls}, true));
  EXPECT_TRUE(IsFinding({"while (cuEventQuery(HERE) != CUDA_SUCCESS)\n  Sleep();", calls}, true));
  EXPECT_FALSE(IsFinding({asks_once_, spins_}, true));
  for (const char* other : {"if (cudaEventQuery(HERE) != cudaSuccess) return;",
                            "while (!all.empty() && cudaEventQuery(HERE) == cudaSuccess) Pop();",
                            "while (cudaEventQuery(HERE[at]) != cudaSuccess) ++at;"})
    EXPECT_FALSE(IsFinding({other, calls}, true)) << other;
}

TEST_F(PollingLoops, AreReadInAPythonPackageThatIsNotInTheWorkingFolder) {
  const TemporaryFolder project;
  std::filesystem::create_directories(project / "src/mine");
  WriteFile(project / "src/mine/job.py", "return e.query()\nwhile not self.event.query(): pass");
  WriteFile(project / "test_job.py", "while not job.step(): pass");
  SetPackagesUnderTest({project / "src/mine/"});
  FindingMaker maker;
  maker.AddTestFile(project / "test_job.py");
  const auto query_in = [&](int line) {
    Sighting query = WaitBelow({{"mine/job.py", line, "mine.job.step", kPythonModule, 0},
                                {project / "test_job.py", 1, "test_job", kPythonModule, 0}});
    query.call.action = Action::kQueryEvent;
    return query;
  };
  EXPECT_FALSE(maker.FindingOf(query_in(1)).has_value());
  Sighting is_ready = query_in(2);
  is_ready.avoided = true;
  EXPECT_FALSE(maker.Avoids(is_ready));
  SetPackagesUnderTest({});
}

TEST_F(PollingLoops, IsOneIfSomeCodeInBetweenCannotBeRead) {
  EXPECT_TRUE(IsFinding({asks_once_, "", spins_}));
  EXPECT_TRUE(IsFinding({"ncclGroupEnd(HERE);", spins_}));
}

}  // namespace
}  // namespace gpuexpect::detail
