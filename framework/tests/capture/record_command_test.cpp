#include <csignal>

#include "formats/import/load_trace.h"
#include "support/baselines.h"

namespace {

TEST(RecordCommand, PassesOnArgumentsOutputAndStatus) {
  const TemporaryFolder folder;
  const auto record = [&](std::vector<std::string> program) {
    program.insert(program.begin(), {"record", "-o", folder / "run.json", "--"});
    return Gpuexpect(program);
  };
  for (const char* trace : {"run.json", "run.exec1.json"})
    WriteFile(folder / trace, "from an earlier run");
  EXPECT_THAT(record({"no such program"}).output, Says("cannot run no such program"));
  EXPECT_TRUE(std::filesystem::exists(folder / "run.json"));

  const CommandResult result = record(
      {"sh", "-c", "printf '<%s>' \"$@\"; exit 9", "sh", "[a,b]", "", "--help", "--", "x y"});
  EXPECT_EQ(result.status, 9);
  EXPECT_THAT(result.output, Says("<[a,b]><><--help><--><x y>", "put no work on a GPU"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_EQ(record({"sh", "-c", "kill -SEGV $$"}).status, 128 + SIGSEGV);
}

class KilledProgram : public testing::Test {
 protected:
  // Returns the output, and expects an ordinary trace with every call.
  [[nodiscard]] std::string Record(std::vector<std::string> words) const {
    const std::string trace = folder_ / "run.json";
    words.insert(words.begin(), {"record", "-o", trace});
    const CommandResult result = Gpuexpect(words);
    EXPECT_EQ(result.status, 128 + SIGKILL) << result.output;
    EXPECT_THAT(result.output, Not(Says("Sanitizer")));
    EXPECT_THAT(ReadFile(trace), testing::StartsWith(kWhole));
    const ge::detail::Pass pass = ge::detail::LoadTrace(trace).passes.at(0);
    EXPECT_EQ(pass.calls.size(), 3000U);
    EXPECT_EQ(pass.ranges.size(), 3U);
    EXPECT_THAT(Gpuexpect({"check", trace, "--async"}).output, Says("UNKNOWN", "was killed"));
    return result.output;
  }

  static constexpr const char* kWhole = R"({"format":"gpuexpect trace")";
  static constexpr const char* kInParts = R"({"format":"gpuexpect trace part")";
  const TemporaryFolder folder_;
};

TEST_F(KilledProgram, WritesAsItGoesAndItsPartsAreJoined) {
  EXPECT_THAT(Record({"--", SCRIPTED_PROGRAM}), Says(std::string("3: ") + kInParts));
}

TEST_F(KilledProgram, IsSavedWholeUnderAHold) {
  EXPECT_THAT(Record({"--hold", "step", "--skip", "3", "--", SCRIPTED_PROGRAM}),
              Says(std::string("1: ") + kWhole));
}

TEST_F(KilledProgram, IsSavedWholeOnceAPartIsLost) {
  EXPECT_THAT(Record({"--", SCRIPTED_PROGRAM, "remove"}),
              Says(std::string("1: ") + kInParts, "cannot write", std::string("2: ") + kWhole));
}

TEST(RecordCommand, WrongUseRunsNothing) {
  const TemporaryFolder folder;
  WriteFile(folder / "file", "");
  const auto error = [&](std::vector<std::string> options) {
    options.insert(options.begin(), "record");
    options.insert(options.end(), {"--", "echo", "RAN"});
    const CommandResult result = Gpuexpect(options);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.output, Not(Says("RAN")));
    return result.output;
  };
  EXPECT_THAT(error({"-o", folder / "file/run.json"}), Says("cannot write"));
  EXPECT_THAT(error({"-o", folder.path()}), Says("name a file"));
  EXPECT_THAT(error({"-o", folder / "run.json", "--skip", "1"}), Says("--hold"));
  EXPECT_THAT(Gpuexpect({"record", "-o", folder / "run.json"}).output, Says("no program"));
}

}  // namespace
