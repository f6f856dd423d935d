#include "support/child_process.h"

#include <gmock/gmock.h>
#include <poll.h>

#include <array>
#include <csignal>
#include <thread>

namespace gpuexpect::detail {
namespace {

using namespace std::chrono_literals;

ChildPlan ShellPlan(const std::string& script) {
  ChildPlan plan{{"sh", "-c", script}};
  plan.output = plan.errors = ChildStream::kKept;
  return plan;
}

TEST(ChildProcesses, GetTheirOwnFolderAndEnvironmentAndNoInput) {
  ChildPlan plan = ShellPlan("cat; pwd; echo \"$WORD,$HOME\" >&2; exit 7");
  plan.folder = "/";
  plan.environment.erase("HOME");
  plan.environment["WORD"] = "a=b c";
  ChildProcess child(plan);
  EXPECT_EQ(child.Wait().status, 7);
  EXPECT_EQ(child.Kill().status, 7);
  EXPECT_EQ(child.Output(), "/\na=b c,\n");
}

TEST(ChildProcesses, IdleLimitEndsOnlyOneThatUsesNoCpuTime) {
  ChildPlan idle = ShellPlan("exec sleep 600");
  ChildPlan busy = ShellPlan("ulimit -t 1; while :; do :; done");
  idle.idle_limit = busy.idle_limit = 500ms;
  EXPECT_TRUE(ChildProcess(idle).Wait().timed_out);
  EXPECT_FALSE(ChildProcess(busy).Wait().timed_out);
}

TEST(ChildProcesses, RunAtOnceEachWithItsOwnLimit) {
  ChildPlan endless = ShellPlan("exec sleep 600");
  endless.limit = 50ms;
  ChildPlan crashing = ShellPlan("kill -TERM $$");
  crashing.limit = 600s;
  std::vector<ChildProcess> children;
  for (const ChildPlan& plan : {endless, crashing, endless}) children.emplace_back(plan);
  std::vector<std::pair<int, bool>> endings;
  endings.reserve(children.size());
  for (ChildProcess& child : children)
    endings.emplace_back(child.Wait().signal, child.Wait().timed_out);
  EXPECT_THAT(endings, testing::ElementsAre(std::pair(SIGKILL, true), std::pair(SIGTERM, false),
                                            std::pair(SIGKILL, true)));
  EXPECT_EQ(children[1].Wait().status, 128 + SIGTERM);
}

TEST(ChildProcesses, AGroupEndsAsAWhole) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  ChildPlan plan = ShellPlan("sleep 600 & echo started; wait");
  plan.descriptors = {ends[1]};
  plan.has_own_group = true;
  pollfd last_writer_gone{ends[0], POLLIN, 0};
  {
    const ChildProcess child(plan);
    close(ends[1]);
    while (child.Output().empty()) std::this_thread::sleep_for(1ms);
    EXPECT_EQ(poll(&last_writer_gone, 1, 0), 0);
  }
  EXPECT_EQ(poll(&last_writer_gone, 1, 60'000), 1);
  close(ends[0]);
}

TEST(ChildProcesses, OneThatCannotStartNamesTheCause) {
  ChildPlan plan = ShellPlan("true");
  plan.folder = "/no such folder";
  EXPECT_THAT([&] { ChildProcess child(plan); },
              testing::ThrowsMessage<Error>(
                  testing::StrEq("cannot run sh in /no such folder: No such file or directory")));
}

}  // namespace
}  // namespace gpuexpect::detail
