#include <csignal>

#include "support/baselines.h"

namespace {

TEST(RecordCommand, PassesOnArgumentsOutputAndStatus) {
  const TemporaryFolder folder;
  const auto record = [&](std::vector<std::string> program) {
    program.insert(program.begin(), {"record", "-o", folder / "run.json", "--"});
    return Gpuexpect(program);
  };
  WriteFile(folder / "run.json", "from an earlier run");
  EXPECT_THAT(record({"no such program"}).output, Says("cannot run no such program"));
  EXPECT_TRUE(std::filesystem::exists(folder / "run.json"));

  const CommandResult result = record(
      {"sh", "-c", "printf '<%s>' \"$@\"; exit 9", "sh", "[a,b]", "", "--help", "--", "x y"});
  EXPECT_EQ(result.status, 9);
  EXPECT_THAT(result.output, Says("<[a,b]><><--help><--><x y>", "put no work on a GPU"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_EQ(record({"sh", "-c", "kill -SEGV $$"}).status, 128 + SIGSEGV);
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
