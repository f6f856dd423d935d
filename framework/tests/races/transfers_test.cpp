// The C library's reads and writes work on protected pages, and count as accesses.
#include <aio.h>
#include <dirent.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>
#include <map>

#include "races/watched_pages.h"
#include "support/approved.h"

// What _FORTIFY_SOURCE turns the plain ones into.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-named-parameter)
extern "C" {
ssize_t __read_chk(int, void*, size_t, size_t);
ssize_t __pread_chk(int, void*, size_t, off_t, size_t);
ssize_t __pread64_chk(int, void*, size_t, off_t, size_t);
ssize_t __recv_chk(int, void*, size_t, size_t, int);
ssize_t __recvfrom_chk(int, void*, size_t, size_t, int, sockaddr*, socklen_t*);
ssize_t __readlink_chk(const char*, char*, size_t, size_t) noexcept;
ssize_t __readlinkat_chk(int, const char*, char*, size_t, size_t) noexcept;
char* __getcwd_chk(char*, size_t, size_t) noexcept;
int __fprintf_chk(FILE*, int, const char*, ...);
int __dprintf_chk(int, int, const char*, ...);
size_t __fread_chk(void*, size_t, size_t, size_t, FILE*);
size_t __fread_unlocked_chk(void*, size_t, size_t, size_t, FILE*);
}
// NOLINTEND(bugprone-reserved-identifier, readability-named-parameter)

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Transfers : public WatchedPages {
 protected:
  // More than a stream buffers, so that it hands the program's own memory to the system.
  static constexpr std::size_t kSize = 4 * kPage;
  using Calls = std::map<std::string, std::function<std::size_t()>>;

  Transfers() {
    socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, sockets_.data());
    EXPECT_EQ(write(fd_, text_.data(), kSize), kSize);
  }
  ~Transfers() override {
    std::fclose(file_);
    for (const int end : sockets_) close(end);
  }

  // Work is pending on the last bytes, so each call has to be seen to move all of them.
  void ExpectEachMovesAll(const Calls& calls, const std::string& access) {
    for (const auto& [name, call] : calls) {
      ASSERT_EQ(std::fseek(file_, 0, SEEK_SET), 0);
      lseek(fd_, 0, SEEK_SET);
      while (recv(sockets_[1], nullptr, 0, 0) >= 0) {
      }
      send(sockets_[1], text_.data(), kSize, 0);
      Watch().Expect(1, 0, Work(AccessKind::kWrite, kSize - 4, kSize));
      EXPECT_EQ(call(), kSize) << name;
      Watch().Finish({1});
      EXPECT_THAT(Seen(), ElementsAre(access + " 0-16384")) << name;
      Accesses().clear();
      recv(sockets_[0], nullptr, 0, 0);
    }
  }

  const std::string text_ = std::string(kSize, 'x');
  FILE* file_ = std::tmpfile();
  int fd_ = fileno(file_);
  std::array<int, 2> sockets_{};
  iovec part_{memory_, kSize};
  mmsghdr message_{{nullptr, 0, &part_, 1, nullptr, 0, 0}, 0};
};

#define CALL(call) {#call, [&] { return static_cast<std::size_t>(call); }}

TEST_F(Transfers, EveryRead) {
  const int socket = sockets_[0];
  ExpectEachMovesAll({CALL(read(fd_, memory_, kBytes)),
                      CALL(__read_chk(fd_, memory_, kSize, kBytes)),
                      CALL(pread(fd_, memory_, kSize, 0)),
                      CALL(pread64(fd_, memory_, kSize, 0)),
                      CALL(__pread_chk(fd_, memory_, kSize, 0, kBytes)),
                      CALL(__pread64_chk(fd_, memory_, kSize, 0, kBytes)),
                      CALL(readv(fd_, &part_, 1)),
                      CALL(preadv(fd_, &part_, 1, 0)),
                      CALL(preadv64(fd_, &part_, 1, 0)),
                      CALL(preadv2(fd_, &part_, 1, 0, 0)),
                      CALL(preadv64v2(fd_, &part_, 1, 0, 0)),
                      CALL(std::fread(memory_, 1, kSize, file_)),
                      CALL(4 * fread_unlocked(memory_, 4, kSize, file_)),
                      CALL(__fread_chk(memory_, kBytes, 1, kSize, file_)),
                      CALL(__fread_unlocked_chk(memory_, kBytes, 1, kSize, file_)),
                      CALL(recv(socket, memory_, kSize, 0)),
                      CALL(__recv_chk(socket, memory_, kSize, kBytes, 0)),
                      CALL(recvfrom(socket, memory_, kSize, 0, nullptr, nullptr)),
                      CALL(__recvfrom_chk(socket, memory_, kSize, kBytes, 0, nullptr, nullptr)),
                      CALL(recvmsg(socket, &message_.msg_hdr, 0)),
                      CALL(recvmmsg(socket, &message_, 1, 0, nullptr) == 1 ? message_.msg_len : 0),
                      CALL(getrandom(memory_, kSize, 0))},
                     "write");
}

TEST_F(Transfers, EveryWrite) {
  const int socket = sockets_[0];
  ExpectEachMovesAll(
      {CALL(write(fd_, memory_, kSize)), CALL(pwrite(fd_, memory_, kSize, 0)),
       CALL(pwrite64(fd_, memory_, kSize, 0)), CALL(writev(fd_, &part_, 1)),
       CALL(pwritev(fd_, &part_, 1, 0)), CALL(pwritev64(fd_, &part_, 1, 0)),
       CALL(pwritev2(fd_, &part_, 1, 0, 0)), CALL(pwritev64v2(fd_, &part_, 1, 0, 0)),
       CALL(std::fwrite(memory_, 1, kSize, file_)), CALL(fwrite_unlocked(memory_, 1, kSize, file_)),
       CALL(send(socket, memory_, kSize, 0)), CALL(sendto(socket, memory_, kSize, 0, nullptr, 0)),
       CALL(sendmsg(socket, &message_.msg_hdr, 0)),
       CALL(sendmmsg(socket, &message_, 1, 0) == 1 ? message_.msg_len : 0)},
      "read");
}

TEST_F(Transfers, EveryReadOfNames) {
  const auto expect_writes = [&](const Calls& calls, std::size_t bytes) {
    for (const auto& [name, call] : calls) {
      Watch().Expect(1, 0, Work(AccessKind::kWrite, 0, 4));
      EXPECT_EQ(call(), bytes) << name;
      Watch().Finish({1});
      EXPECT_THAT(Seen(), ElementsAre("write 0-" + std::to_string(bytes))) << name;
      Accesses().clear();
    }
  };
  const char* link = "/proc/self/cwd";
  const std::size_t length = std::filesystem::current_path().string().size();
  expect_writes(
      {CALL(readlink(link, memory_, kSize)), CALL(__readlink_chk(link, memory_, kSize, kBytes)),
       CALL(readlinkat(AT_FDCWD, link, memory_, kSize)),
       CALL(__readlinkat_chk(AT_FDCWD, link, memory_, kSize, kBytes))},
      length);
  expect_writes({CALL(getcwd(memory_, kSize) == memory_ ? length + 1 : 0),
                 CALL(__getcwd_chk(memory_, kSize, kBytes) == memory_ ? length + 1 : 0)},
                length + 1);
  const int folder = open("/proc/self", O_RDONLY);
  constexpr std::size_t kEntryOfDot = 24;
  expect_writes({CALL(getdents64(folder, memory_, kEntryOfDot))}, kEntryOfDot);
  close(folder);
}

TEST_F(Transfers, OnlyTheBytesThatMovedCount) {
  std::array parts{iovec{memory_, 4}, iovec{memory_ + 100, 50}, iovec{memory_ + 200, 50}};
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 4, kPage));
  EXPECT_EQ(preadv(fd_, parts.data(), 3, kSize - 10), 10);
  send(sockets_[1], text_.data(), kSize, 0);
  EXPECT_EQ(recv(sockets_[0], memory_, 4, MSG_TRUNC), kSize);
  EXPECT_THAT(Seen(), ElementsAre("write 100-106"));
}

TEST_F(Transfers, LinesAndAStreamsOwnBuffer) {
  std::strcpy(memory_ + 512, text_.c_str());  // NOLINT(bugprone-unsafe-functions)
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 0, 4));
  ASSERT_EQ(std::setvbuf(file_, memory_ + (8 * kPage), _IOFBF, kPage), 0);
  EXPECT_GE(std::fputs(memory_ + 512, file_), 0);
  ASSERT_EQ(std::fseek(file_, 0, SEEK_SET), 0);
  char* line = memory_ + (16 * kPage);
  std::size_t room = 3 * kSize;
  EXPECT_EQ(getdelim(&line, &room, '\n', file_), 2 * kSize);
  EXPECT_THAT(Seen(), IsEmpty());
  ASSERT_EQ(std::fseek(file_, 0, SEEK_SET), 0);
  EXPECT_EQ(std::fgets(memory_, 2, file_), memory_);
  EXPECT_THAT(Seen(), testing::Contains("write 0-1"));
}

TEST_F(Transfers, LongStringIsPrintedWholeAndCountsAsRead) {
  std::strcpy(memory_, text_.c_str());  // NOLINT(bugprone-unsafe-functions)
  const Calls calls{CALL(std::fprintf(file_, "%s%c", memory_, '\0')),
                    CALL(__fprintf_chk(file_, 1, "%s%c", memory_, '\0')),
                    CALL(dprintf(fd_, "%s%c", memory_, '\0')),
                    CALL(__dprintf_chk(fd_, 1, "%s%c", memory_, '\0'))};
  for (const auto& [name, call] : calls) {
    const off_t before = lseek(fd_, 0, SEEK_END);
    Watch().Expect(1, 0, Work(AccessKind::kWrite, kSize - 4, kSize));
    EXPECT_EQ(call(), kSize + 1) << name;
    Watch().Finish({1});
    ASSERT_EQ(std::fflush(file_), 0);
    EXPECT_EQ(lseek(fd_, 0, SEEK_END) - before, kSize + 1) << name;
    EXPECT_THAT(Seen(), testing::Contains(testing::StartsWith("read "))) << name;
    Accesses().clear();
  }
}

TEST_F(Transfers, OneThatGoesOnInTheBackgroundWorksAndIsNamedAsUnseen) {
  Watch().Expect(1, 0, Work(AccessKind::kWrite, 0, 4));
  aiocb request{};
  request.aio_fildes = fd_;
  request.aio_buf = memory_;
  request.aio_nbytes = kSize;
  request.aio_sigevent.sigev_notify = SIGEV_NONE;
  ASSERT_EQ(aio_read(&request), 0);
  const aiocb* const awaited = &request;
  aio_suspend(&awaited, 1, nullptr);
  EXPECT_EQ(aio_return(&request), kSize);
  ExpectApproved(Watch().WhyIncomplete().value_or(""));
}

class OtherCalls : public Transfers {
 protected:
  OtherCalls() {
    std::strcpy(memory_, "/dev/null");  // NOLINT(bugprone-unsafe-functions)
    Watch().Expect(1, 0, Work(AccessKind::kWrite, 100, 104));
  }
  void SetUp() override {
    if (!WhyIncomplete().empty()) GTEST_SKIP() << "the watch keeps its first reason. Use ctest";
  }
  static std::string WhyIncomplete() { return Watch().WhyIncomplete().value_or(""); }
};

TEST_F(OtherCalls, PathWorksAndIsNamedAsUnseen) {
  FILE* file = std::fopen(memory_, "r");
  ASSERT_NE(file, nullptr);
  std::fclose(file);
  EXPECT_THAT(WhyIncomplete(), Says("given to fopen"));
}

TEST_F(OtherCalls, StructureIsFilledIn) {
  auto* facts = reinterpret_cast<struct stat*>(memory_);
  errno = EDOM;
  ASSERT_EQ(fstat(fd_, facts), 0);
  EXPECT_EQ(errno, EDOM);
  EXPECT_EQ(facts->st_size, kSize);
  EXPECT_THAT(WhyIncomplete(), Says("given to fstat"));
}

TEST_F(OtherCalls, ProgramStartsWithItsArgumentAndGivesItsStatus) {
  std::string program = "cat";
  const std::array<char*, 3> words{program.data(), memory_, nullptr};
  pid_t child = 0;
  ASSERT_EQ(posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ), 0);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(WhyIncomplete(), Says("given to posix_spawnp"));
}

TEST_F(OtherCalls, ChildIsNotLostWhenItsStatusGoesThere) {
  const pid_t child = fork();
  if (child == 0) _exit(3);
  auto* status = reinterpret_cast<int*>(memory_);
  ASSERT_EQ(waitpid(child, status, 0), child);
  EXPECT_EQ(WEXITSTATUS(*status), 3);
  EXPECT_THAT(WhyIncomplete(), Says("given to waitpid"));
}

TEST_F(OtherCalls, AddressThatIsReallyBadStillFailsAndCostsNoEvidence) {
  EXPECT_EQ(ioctl(sockets_[0], FIONREAD, nullptr), -1);
  EXPECT_EQ(errno, EFAULT);
  EXPECT_EQ(WhyIncomplete(), "");
}

}  // namespace
}  // namespace gpuexpect::detail
