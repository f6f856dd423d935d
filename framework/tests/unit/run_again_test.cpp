// A shell stands in for the further process, and hands a stored recording over.
#include "processes/run_again.h"

#include <fcntl.h>
#include <sys/file.h>

#include <set>
#include <sstream>

#include "support/descriptor.h"
#include "support/expectations.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

using namespace std::chrono_literals;

class RunAgain : public testing::Test {
 protected:
  // The script may call `offer NAME`. Adds how the process was asked for to `asked_`.
  bool Gives(const WantedRecording& wanted, const std::string& script,
             std::chrono::seconds limit = 60s) {
    const auto rerun_of = [&](RerunOf what) {
      asked_.push_back(what);
      const std::string offer = R"(offer() { cp "$0" "$GPUEXPECT_HAND_OVER/$1"; }; )";
      return Rerun{{"sh", "-c", offer + script, SOURCE_FOLDER "/recordings/pipeline.json"},
                   folder_.path(),
                   limit,
                   {"TEST_TMPDIR"}};
    };
    return RecordAgain(wanted, rerun_of).has_value();
  }
  static std::string Offer(const std::string& name) { return "offer " + Fingerprint(name) + ";"; }

  // So that no earlier check seems to come just before.
  void SetUp() override {
    NoteNextCheck();
    NoteNextCheck();
  }

  const TemporaryFolder folder_;
  std::vector<RerunOf> asked_;
};

TEST_F(RunAgain, SecondCheckInARowStartsAProcessThatServesTheRest) {
  EXPECT_TRUE(Gives({"a"}, Offer("a")));
  NoteNextCheck();
  EXPECT_TRUE(Gives({"b"}, Offer("b") + Offer("c")));
  NoteNextCheck();
  EXPECT_TRUE(Gives({"c"}, "exit 1"));
  EXPECT_EQ(asked_, (std::vector{RerunOf::kTheTest, RerunOf::kTheRest}));
}

TEST_F(RunAgain, ProcessGetsAnEmptyTemporaryFolderThatEndsWithIt) {
  EXPECT_TRUE(Gives({"a"}, R"(ls -A "$TEST_TMPDIR" > files && printf %s "$TEST_TMPDIR" > path &&
                              touch "$TEST_TMPDIR/left" && )" +
                               Offer("a")));
  EXPECT_EQ(ReadFile(folder_ / "files"), "");
  EXPECT_FALSE(std::filesystem::exists(ReadFile(folder_ / "path")));
}

TEST_F(RunAgain, TwoProcessesCompileAfreshAndTheOthersKeepTheCache) {
  const std::string note_cache = R"(printf '%s\n' "${CUDA_CACHE_PATH-}" >> caches; )";
  for (std::size_t nth = 1; nth <= 4; ++nth)
    EXPECT_TRUE(Gives({"a", nth}, note_cache + Offer("a")));
  std::istringstream lines(ReadFile(folder_ / "caches"));
  std::array<std::string, 4> caches;
  for (std::string& cache : caches) std::getline(lines, cache);
  EXPECT_EQ(caches[0], caches[3]);
  EXPECT_EQ(std::set(caches.begin(), caches.end()).size(), 3U);
}

TEST_F(RunAgain, ProcessThatWaitsForOurLockIsEndedAndOneThatWorksIsNot) {
  const Descriptor lock(open((folder_ / "lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600),
                        "lock");
  ASSERT_EQ(flock(lock.get(), LOCK_EX), 0);
  EXPECT_TRUE(Gives({"a"}, Offer("a")));
  EXPECT_FALSE(Gives({"a"}, "exec flock --no-fork lock true", 24h));
}

TEST_F(RunAgain, CheckWaitsForOnlyOneProcessThatHangs) {
  EXPECT_FALSE(Gives({"a", 1, /*is_cold=*/false, /*is_for_update=*/true}, "exec sleep 60", 0s));
  EXPECT_FALSE(Gives({"a", 2}, Offer("a")));
  EXPECT_EQ(asked_.size(), 1U);
  NoteNextCheck();
  EXPECT_TRUE(Gives({"b", 2}, Offer("b")));
}

}  // namespace
}  // namespace gpuexpect::detail
