// The host's accesses to ordinary pages, which stand in for pinned memory.
#include "capture/access/host/host_watch.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <future>
#include <thread>

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class WatchedPages : public testing::Test {
 protected:
  static constexpr std::size_t kPage = GuardedPages::kPageBytes;
  static constexpr std::size_t kBytes = 4096 * kPage;

  WatchedPages() {
    Accesses().clear();
    UnseenAccesses().clear();
    Watch().AddMemory(Range(0, kBytes));
  }
  ~WatchedPages() override {
    Watch().Finish({1, 2});
    Watch().RemoveMemory(Range(0, kBytes));
    munmap(memory_, kBytes);
  }

  static std::vector<HostAccess>& Accesses() {
    static std::vector<HostAccess> accesses;
    return accesses;
  }
  using UnseenAccess = std::pair<Unseen, std::uint64_t>;  // With its size, or 0 for any bytes.
  static std::vector<UnseenAccess>& UnseenAccesses() {
    static std::vector<UnseenAccess> accesses;
    return accesses;
  }
  static std::vector<std::pair<std::string, std::uintptr_t>>& Links() {
    static std::vector<std::pair<std::string, std::uintptr_t>> links;
    return links;
  }
  static HostWatch& Watch() {
    static HostWatch* const kWatch = HostWatch::Start(
        {[](const HostAccess& access) { Accesses().push_back(access); },
         [](Unseen why, const std::shared_ptr<const ByteSet>& bytes, const RawStack& /*stack*/) {
           UnseenAccesses().emplace_back(why, bytes ? bytes->front().length : 0);
         },
         [](const std::string& reason) { ADD_FAILURE() << reason; },
         [](std::uintptr_t token) { Links().emplace_back("tell", token); },
         [](std::uintptr_t token) { Links().emplace_back("hear", token); }});
    return *kWatch;
  }

  [[nodiscard]] ByteRange Range(std::size_t begin, std::size_t end) const {
    const auto base = reinterpret_cast<std::uint64_t>(memory_);
    return {base + begin, base + end};
  }
  [[nodiscard]] std::vector<Access> Work(AccessKind kind, std::size_t begin,
                                         std::size_t end) const {
    std::vector<Access> work(1);
    work[0].kind = kind;
    work[0].bytes = std::make_shared<ByteSet>(SetOf({Range(begin, end)}));
    return work;
  }
  // Such as "write 8-12".
  [[nodiscard]] std::vector<std::string> Seen() const {
    std::vector<std::string> seen;
    for (const auto& [kind, bytes, doubtful_end, stack] : Accesses()) {
      seen.push_back((kind == AccessKind::kRead ? "read " : "write ") +
                     std::to_string(bytes.begin - Range(0, 0).begin) + "-" +
                     std::to_string(bytes.end - Range(0, 0).begin));
    }
    return seen;
  }
  volatile int& IntAt(std::size_t offset) {
    return *reinterpret_cast<volatile int*>(memory_ + offset);
  }

  char* memory_ = static_cast<char*>(
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_F(WatchedPages, OnlyAConflictIsReportedAndItHasItsLine) {
  Watch().Expect(1, 0, Work(AccessKind::kRead, 10, 11));
  IntAt(4) = 1;
  IntAt(12) = IntAt(8) + 2;
  EXPECT_THAT(Seen(), IsEmpty());
  const int line = __LINE__ + 1;
  IntAt(8) = 3;
  ASSERT_THAT(Seen(), ElementsAre("write 8-12"));
  EXPECT_EQ(Symbolize(Accesses()[0].stack)->at(0).line, line);
  EXPECT_EQ(IntAt(4) + IntAt(8) + IntAt(12), 6);
}

TEST_F(WatchedPages, NothingIsReportedOnceTheHostHasWaited) {
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 8, 12));
  Watch().Expect(2, 0, Work(AccessKind::kWrite, 16, 20));
  Watch().Finish({1});
  EXPECT_EQ(IntAt(8) + IntAt(16), 0);
  EXPECT_THAT(Seen(), ElementsAre("read 16-20"));
}

TEST_F(WatchedPages, APageThatWasOpenedIsShutAgainForNewWork) {
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 8, 12));
  std::memset(memory_ + kPage, 1, kBytes - kPage);
  Watch().Expect(2, 0, Work(AccessKind::kWrite, kBytes - 4, kBytes));
  EXPECT_EQ(IntAt(kBytes - 4), 0x01010101);
  EXPECT_EQ(Seen().size(), 1U);
}

TEST_F(WatchedPages, ALargeRacingCopyIsReportedWithoutBeingFollowedToItsEnd) {
  Watch().Expect(1, 0, Work(AccessKind::kRead, 0, kBytes));
  std::memset(memory_, 1, kBytes);
  EXPECT_THAT(Seen().size(), testing::AllOf(testing::Gt(0U), testing::Lt(20U)));
  EXPECT_EQ(memory_[kBytes - 1], 1);
  EXPECT_THAT(UnseenAccesses(), ElementsAre(UnseenAccess(Unseen::kManyConflicts, kBytes)));
}

TEST_F(WatchedPages, AFaultWaitsToLearnWhatAKernelTouches) {
  Watch().Expect(1, 1, {});
  std::thread collector([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    Watch().Learn(1, Work(AccessKind::kWrite, 8, 12));
  });
  IntAt(kPage) = 1;
  IntAt(8) = 1;
  collector.join();
  EXPECT_THAT(Seen(), testing::Contains("write 8-12"));
}

TEST_F(WatchedPages, BesideAKernelThatDoesNotEndEveryAccessIsReported) {
  Watch().Expect(1, 1, {});
  for (int poll = 0; poll < 100; ++poll) EXPECT_EQ(IntAt(8), 0);
  IntAt(16) = 1;
  EXPECT_THAT(Seen(), ElementsAre("read 8-12", "write 16-20"));
}

TEST_F(WatchedPages, TheDriversOwnAccessesDoNotCount) {
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 8, 12));
  Watch().EnterDriver();
  IntAt(8) = 1;
  Watch().LeaveDriver();
  EXPECT_THAT(Seen(), IsEmpty());
  IntAt(8) = 2;
  EXPECT_THAT(Seen(), ElementsAre("write 8-12"));
}

TEST_F(WatchedPages, SystemCallsWorkAndCount) {
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 8, 12));
  const int zeros = open("/dev/zero", O_RDWR | O_CLOEXEC);
  EXPECT_EQ(read(zeros, memory_ + 12, 3 * kPage), 3 * kPage);
  EXPECT_TRUE(std::ifstream("/dev/zero").read(memory_ + 12, 1 << 20));
  EXPECT_THAT(Seen(), IsEmpty());
  const iovec part{memory_, 9};
  EXPECT_EQ(writev(zeros, &part, 1), 9);
  FILE* file = fdopen(zeros, "r");
  EXPECT_EQ(std::fread(memory_, 4, 1 << 18, file), 1U << 18U);
  std::fclose(file);
  EXPECT_THAT(Seen(), ElementsAre("read 0-9", "write 0-1048576"));
  EXPECT_THAT(Symbolize(Accesses()[0].stack)->at(0).file, testing::EndsWith("host_watch_test.cpp"));
}

TEST_F(WatchedPages, AThreadThatBlocksEverySignalIsWatchedToo) {
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 8, 12));
  std::thread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    IntAt(8) = 1;
  }).join();
  EXPECT_THAT(Seen(), ElementsAre("write 8-12"));
}

TEST_F(WatchedPages, TheProgramsHandlerGetsItsOwnFaultsAndNoOthers) {
  static int faults = 0;
  struct sigaction own{};
  struct sigaction before{};
  own.sa_flags = SA_SIGINFO;
  own.sa_sigaction = [](int /*number*/, siginfo_t* information, void* /*context*/) {
    ++faults;
    mprotect(information->si_addr, kPage, PROT_READ);
  };
  sigaction(SIGSEGV, &own, &before);
  void* guard = mmap(nullptr, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 8, 12));
  EXPECT_EQ(IntAt(8) + *static_cast<volatile int*>(guard), 0);
  sigaction(SIGSEGV, &before, nullptr);
  EXPECT_EQ(faults, 1);
  EXPECT_THAT(Seen(), ElementsAre("read 8-12"));
}

TEST_F(WatchedPages, StartingAndJoiningAThreadEachLinkTheTwo) {
  Links().clear();
  std::thread([] { pthread_exit(nullptr); }).join();
  ASSERT_EQ(Links().size(), 4U);
  const auto [start, end] = std::pair(Links()[0].second, Links()[2].second);
  using testing::Pair;
  EXPECT_THAT(Links(), ElementsAre(Pair("tell", start), Pair("hear", start), Pair("tell", end),
                                   Pair("hear", end)));
}

TEST_F(WatchedPages, AForkedChildIsLeftAlone) {
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 8, 12));
  EXPECT_EXIT(_exit(IntAt(8) + static_cast<int>(Accesses().size())), testing::ExitedWithCode(0),
              "");
}

TEST_F(WatchedPages, ACrashIsStillACrash) {
  Watch().RemoveMemory(Range(0, kBytes));
  mprotect(memory_, kPage, PROT_NONE);
  EXPECT_EXIT(IntAt(8) = 1, testing::KilledBySignal(SIGSEGV), "");
}

class KeyedPages : public WatchedPages {
 protected:
  void SetUp() override {
    if (!Watch().TellsThreadsApart()) GTEST_SKIP() << "the CPU has no memory protection keys";
  }
};

TEST_F(KeyedPages, EachThreadsFirstTouchIsNotedThoughNoWorkIsPending) {
  IntAt(8) = 1;  // This thread has allocated it.
  EXPECT_THAT(UnseenAccesses(), IsEmpty());
  std::thread([&] { IntAt(8) = IntAt(kBytes - 4) + 2; }).join();
  EXPECT_EQ(UnseenAccesses().size(), 1U);
  EXPECT_EQ(IntAt(8), 2);
  const UnseenAccess whole_block(Unseen::kOtherThread, kBytes);
  EXPECT_THAT(UnseenAccesses(), ElementsAre(whole_block, whole_block));
}

TEST_F(KeyedPages, AThreadThatTouchesAnothersPagesMayTouchAny) {
  std::promise<void> go;
  std::thread other([&] {
    go.get_future().wait();
    EXPECT_TRUE(std::ifstream("/dev/zero").read(memory_, 1 << 20));
  });
  IntAt(8) = 1;
  go.set_value();
  other.join();
  EXPECT_EQ(IntAt(8), 0);
  EXPECT_THAT(UnseenAccesses(), ElementsAre(UnseenAccess(Unseen::kOtherThread, kBytes),
                                            UnseenAccess(Unseen::kOtherThread, 0)));
}

TEST_F(KeyedPages, KeysAreUsedAgain) {
  for (int round = 0; round < 40; ++round) std::thread([&] { IntAt(8) = 1; }).join();
  EXPECT_EQ(UnseenAccesses(), std::vector(40, UnseenAccess(Unseen::kOtherThread, kBytes)));
}

TEST_F(KeyedPages, APageThatIsOpenForOneThreadIsShutForAnother) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 8, 12));
  std::thread reader([&] { EXPECT_EQ(read(ends[0], memory_ + 100, 2 * kPage), 1); });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  IntAt(kPage) = IntAt(8);
  EXPECT_EQ(write(ends[1], "x", 1), 1);
  reader.join();
  EXPECT_THAT(Seen(), ElementsAre("read 8-12"));
  EXPECT_EQ(memory_[100], 'x');
  for (const int end : ends) close(end);
}

TEST_F(KeyedPages, ASignalHandlerMayTouchThem) {
  static volatile int* value = nullptr;
  value = &IntAt(8);
  const auto before = std::signal(SIGUSR1, [](int /*number*/) { *value = 5; });
  std::raise(SIGUSR1);
  std::signal(SIGUSR1, before);
  EXPECT_EQ(*value, 5);
  EXPECT_THAT(UnseenAccesses(), IsEmpty());
}

TEST_F(KeyedPages, APageIsWatchedUntilItsLastBlockIsFreed) {
  Watch().RemoveMemory(Range(0, kBytes));
  Watch().AddMemory(Range(0, 512));
  Watch().AddMemory(Range(512, 3 * kPage));
  Watch().RemoveMemory(Range(512, 3 * kPage));
  std::thread([&] { IntAt(kPage) = 1; }).join();
  EXPECT_THAT(UnseenAccesses(), IsEmpty());
  std::thread([&] { IntAt(8) = 1; }).join();
  EXPECT_THAT(UnseenAccesses(), ElementsAre(UnseenAccess(Unseen::kOtherThread, kPage)));
}

}  // namespace
}  // namespace gpuexpect::detail
