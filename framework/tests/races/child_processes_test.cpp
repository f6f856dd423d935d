// fork, vfork and exec in a program whose races are looked for.
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <map>
#include <thread>

#include "formats/import/load_trace.h"
#include "races/watched_pages.h"
#include "support/baselines.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::Pair;

// Registered before the watch starts, as a library's are. So the first runs after the watch's own
// handler, and the second before.
std::function<void()> before_fork;
std::function<void()> in_child;
[[maybe_unused]] const int kRegistered = pthread_atfork(
    [] {
      if (before_fork) before_fork();
    },
    nullptr,
    [] {
      if (in_child) in_child();
    });

int StatusOf(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

class Forking : public WatchedPages {
 protected:
  Forking() {
    alarm(60);
    Watch().Expect(1, 0, Work(AccessKind::kWrite, 8, 12));
  }
  ~Forking() override {
    before_fork = in_child = nullptr;
    alarm(0);
  }

  // Returns the status of a child that uses the pages with code and with a call that is not seen.
  int RunChild() {
    const pid_t child = fork();
    if (child != 0) return StatusOf(child);
    alarm(60);
    const std::size_t before = Accesses().size();
    IntAt(8) = 1;
    _exit(getcwd(memory_ + kPage, kPage) != nullptr && Accesses().size() == before ? 0 : 1);
  }
  void ExpectStillWatched() {
    IntAt(8) = 1;
    EXPECT_THAT(Seen(), ElementsAre("write 8-12"));
  }
};

TEST_F(Forking, AHandlerMayStartAndJoinThreads) {
  before_fork = [] { std::thread([] {}).join(); };
  EXPECT_EQ(RunChild(), 0);
  ExpectStillWatched();
}

TEST(ExitHandlers, OfTheSanitizerApiRunOnlyInTheProcessThatRegisteredThem) {
  const auto register_and_fork = [] {
    gpuexpect_keep_exit_handlers_from_children([](const void* /*address*/) { return true; });
    std::atexit([] { std::fputs("kept ", stderr); });
    gpuexpect_keep_exit_handlers_from_children(nullptr);
    std::atexit([] { std::fputs("plain ", stderr); });
    if (const pid_t child = fork(); child != 0) waitpid(child, nullptr, 0);
    std::exit(0);
  };
  EXPECT_EXIT(register_and_fork(), testing::ExitedWithCode(0), "^plain plain kept $");
}

TEST_F(Forking, TheChildNeedsNoLockThatAnotherThreadHeld) {
  std::atomic<bool> done = false;
  std::thread busy([&] {
    while (!done) {
      Watch().Expect(2, 0, Work(AccessKind::kWrite, 16, 20));
      Watch().Finish({2});
    }
  });
  in_child = [&] { IntAt(8) = 1; };
  for (int round = 0; round < 50; ++round) EXPECT_EQ(RunChild(), 0);
  done = true;
  busy.join();
  ExpectStillWatched();
}

// As Python's subprocess does.
pid_t ResetHandlersInVfork() {
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) _exit(std::signal(SIGSEGV, SIG_DFL) == SIG_ERR ? 1 : 0);
  return child;
}

TEST_F(Forking, ChildrenThatShareMemoryLeaveTheParentAsItWas) {
  const sighandler_t own = [](int /*number*/) { std::abort(); };
  const sighandler_t before = std::signal(SIGSEGV, own);
  EXPECT_EQ(StatusOf(ResetHandlersInVfork()), 0);
  EXPECT_EQ(std::system("true"), 0);  // NOLINT(bugprone-command-processor)
  pid_t child = 0;
  std::array<char*, 2> words{const_cast<char*>("true"), nullptr};
  ASSERT_EQ(posix_spawnp(&child, "true", nullptr, nullptr, words.data(), environ), 0);
  EXPECT_EQ(StatusOf(child), 0);
  EXPECT_EQ(std::signal(SIGSEGV, before), own);
  ExpectStillWatched();
}

// For each file that is left, how much work it has, and "incomplete" if it is.
std::map<std::string, std::string> TracesOf(std::vector<std::string> steps) {
  const ::TemporaryFolder folder;
  steps.insert(steps.begin(), {"record", "-o", folder / "run.json", "--", SCRIPTED_EXECS});
  Gpuexpect(steps);
  std::map<std::string, std::string> traces;
  for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
    const Pass pass = LoadTrace(file.path()).passes.at(0);
    traces[file.path().filename()] =
        std::to_string(pass.streams.size()) +
        (FindGap(pass, Evidence::kEnd) != nullptr ? " incomplete" : "");
  }
  return traces;
}

TEST(Exec, EachFormKeepsTheTraceBeforeIt) {
  for (const char* form : {"execv", "execve", "execvp", "execvpe", "fexecve", "execveat", "execl",
                           "execlp", "execle"}) {
    EXPECT_THAT(TracesOf({"work", "work", form, "work"}),
                ElementsAre(Pair("run.exec1.json", "1"), Pair("run.json", "2")))
        << form;
  }
}

TEST(Exec, AnImageWithNoWorkLeavesNoTraceAndWithdrawsNoOther) {
  EXPECT_THAT(TracesOf({"execv", "work", "execv"}), ElementsAre(Pair("run.json", "1")));
}

TEST(Exec, OneThatFailsEndsNothing) {
  EXPECT_THAT(TracesOf({"fail", "work", "fail", "work"}), ElementsAre(Pair("run.json", "2")));
  EXPECT_THAT(TracesOf({"work", "fail", "work", "kill"}),
              ElementsAre(Pair("run.json", "1 incomplete")));
}

}  // namespace
}  // namespace gpuexpect::detail
