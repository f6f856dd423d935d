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

#include "races/watched_pages.h"
#include "support/approved.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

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

TEST_F(WatchedPages, ACrashIsStillACrash) {
  Watch().RemoveMemory(Range(0, kBytes));
  mprotect(memory_, kPage, PROT_NONE);
  EXPECT_EXIT(IntAt(8) = 1, testing::KilledBySignal(SIGSEGV), "");
}

TEST(GuardedHugePages, AreGivenUpWithTheReasonOnceASmallPageIsNeeded) {
  constexpr std::uint64_t kHuge = 2 << 20;
  // With no reservation it needs no huge page to exist, as long as nothing touches it.
  void* memory = mmap(nullptr, 2 * kHuge, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "the system has no hugetlbfs";
  const auto begin = reinterpret_cast<std::uint64_t>(memory);
  const ByteRange all{begin, begin + (2 * kHuge)};
  const auto protections = [&] {
    std::ifstream maps("/proc/self/maps");
    std::string found;
    for (std::string line; std::getline(maps, line);) {
      if (line.find("anon_hugepage") != std::string::npos) found += line.substr(line.find(' '), 3);
    }
    return found;
  };

  GuardedPages whole(kKeepKey);
  whole.Add(all, kKeepKey);
  whole.Shut();
  EXPECT_EQ(protections(), " --");
  EXPECT_FALSE(whole.why_given_up());
  whole.Lend({begin, begin + GuardedPages::kPageBytes});
  whole.Shut();
  EXPECT_EQ(protections(), " rw");
  EXPECT_THAT(whole.PartsIn(all), IsEmpty());
  ExpectApproved(whole.why_given_up().value_or(""));

  GuardedPages halves(kKeepKey);
  halves.Add({begin, begin + (kHuge / 2)}, kKeepKey);
  halves.Add({begin + (kHuge / 2), begin + kHuge}, kKeepKey);
  halves.Shut();
  EXPECT_EQ(protections(), " rw");
  EXPECT_EQ(halves.why_given_up(), whole.why_given_up());
  munmap(memory, 2 * kHuge);
}

TEST_F(WatchedPages, MemoryThatWasUnmappedCostsItsNeighbourNothing) {
  Watch().RemoveMemory(Range(0, kBytes));
  Watch().AddMemory(Range(0, kPage));
  Watch().AddMemory(Range(kPage, kBytes));
  munmap(memory_, kPage);
  const std::optional<std::string> before = Watch().WhyIncomplete();
  Watch().Expect(1, 0, Work(AccessKind::kWrite, kPage + 8, kPage + 12));
  IntAt(kPage + 8) = 1;
  EXPECT_THAT(Seen(), ElementsAre("write 4104-4108"));
  EXPECT_EQ(Watch().WhyIncomplete(), before);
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
