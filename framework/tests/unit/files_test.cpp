// Pipes, devices and links, as the input and the output of commands.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"
#include "verdict/baseline.h"

namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  // In the folder, with $0 for the command, $1 for a trace of its own and $2 for PyTorch's.
  [[nodiscard]] CommandResult Shell(const std::string& script) const {
    return RunCommand({"env", "-C", folder_.path(), "timeout", "60", "sh", "-c", script,
                       GPUEXPECT_COMMAND, kTrace, kImported});
  }

  static constexpr const char* kTrace = SOURCE_FOLDER "/recordings/pipeline.json";
  static constexpr const char* kImported = SOURCE_FOLDER "/recordings/pytorch_prefetch.json.gz";
  WithoutSettings without_settings_;
  TemporaryFolder folder_;
};

TEST_F(Files, TraceFromAPipeReadsAsFromAFile) {
  for (const std::string trace : {"\"$1\"", "\"$2\""}) {
    const std::string expected = Shell("\"$0\" summary " + trace).output;
    EXPECT_THAT(expected, Says("kernels"));
    EXPECT_EQ(Shell("cat " + trace + " | \"$0\" summary /dev/stdin").output, expected);
    EXPECT_EQ(Shell("rm -f p; mkfifo p; cat " + trace + " >p & \"$0\" summary p").output, expected);
  }
}

TEST_F(Files, OutputGoesThroughAPipeADeviceOrALink) {
  EXPECT_EQ(Shell(R"(mkfifo pipe; cat pipe >copy & "$0" report "$1" -o pipe && wait)").status, 0);
  EXPECT_TRUE(fs::is_fifo(folder_ / "pipe"));
  EXPECT_EQ(Shell(R"("$0" report "$1" -o plain.html)").status, 0);
  EXPECT_EQ(ReadFile(folder_ / "copy"), ReadFile(folder_ / "plain.html"));

  EXPECT_EQ(Shell(R"((echo first; "$0" report "$1" -o /dev/stdout) >>log)").status, 0);
  EXPECT_EQ(ReadFile(folder_ / "log"), "first\n" + ReadFile(folder_ / "copy"));

  fs::create_symlink("missing/target.html", folder_ / "link");
  EXPECT_EQ(Shell(R"("$0" report "$1" -o link)").status, 0);
  EXPECT_TRUE(fs::is_symlink(folder_ / "link"));
  EXPECT_EQ(ReadFile(folder_ / "missing/target.html"), ReadFile(folder_ / "copy"));

  fs::create_symlink("loop", folder_ / "loop");
  ExpectApproved(Shell(R"("$0" report "$1" -o loop)").output);
}

TEST_F(Files, FailedWriteAndEmptyNumberAreStatus2) {
  for (const char* script :
       {R"("$0" summary "$1" >/dev/full)", R"("$0" check "$1" --async >/dev/full)",
        R"("$0" --version >/dev/full)", R"("$0" check "$1" --min-overlap copies kernels "")",
        R"("$0" check "$1" --baseline b.json --update --tolerance span_us "")",
        R"("$0" record -o t.json --hold step --skip "" -- true)"}) {
    EXPECT_EQ(Shell(script).status, 2) << script;
  }
}

TEST_F(Files, UpdateThroughALinkTakesTheLockOfTheRealFolder) {
  fs::create_directory(folder_ / "real");
  fs::create_symlink("real/baseline.json", folder_ / "link.json");
  const int lock = open((folder_ / "real").c_str(), O_RDONLY | O_CLOEXEC);
  ASSERT_EQ(flock(lock, LOCK_EX), 0);
  constexpr int kTimedOut = 124;
  EXPECT_EQ(Shell(R"(timeout 1 "$0" check "$1" --baseline link.json --update)").status, kTimedOut);
  close(lock);
  EXPECT_EQ(Shell(R"("$0" check "$1" --baseline link.json --update)").status, 0);
  EXPECT_TRUE(fs::is_regular_file(folder_ / "real/baseline.json"));
}

TEST_F(Files, WhatCouldNotBeReadBackIsNotWritten) {
  WriteFile(folder_ / "baseline.json", "as it was");
  ge::detail::Baseline baseline;
  // Bytes that are not UTF-8 are all written alike, which makes these two names one.
  for (const char* name : {"k\xfe", "k\xff"})
    baseline.structure[{ge::detail::Section::kKernels, name}] = 1;
  EXPECT_THAT(MessageOf<ge::Error>([&] { SaveBaseline(baseline, folder_ / "baseline.json"); }),
              Says("could not be read back", "is there twice"));
  EXPECT_EQ(ReadFile(folder_ / "baseline.json"), "as it was");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);
}

TEST(Progress, OfSlowReadingShowsOnlyOnATerminal) {
  const std::string command =
      "file='" SOURCE_FOLDER
      "/recordings/pipeline.json'; "
      R"((head -c 9 "$file"; sleep 1.5; tail -c +10 "$file") | ')" GPUEXPECT_COMMAND
      "' summary /dev/stdin";
  EXPECT_THAT(RunCommand({"script", "-qc", command, "/dev/null"}).output,
              Says("gpuexpect: reading, "));
  EXPECT_THAT(RunCommand({"sh", "-c", command}).output, testing::Not(Says("reading, ")));
}

}  // namespace
