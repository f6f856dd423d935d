// The C library's functions that hand the program's own buffer to the operating system, which fails
// on a protected page. Those that copy it themselves, such as fgets and getdelim, fault like any
// code.
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <aio.h>
#include <dirent.h>
#include <fcntl.h>
#include <mqueue.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "capture/access/preloaded/loans.h"

namespace gpuexpect::preloaded {
namespace {

template <typename Call>
int LendingMessages(Buffer use, mmsghdr* messages, unsigned count, Call call) {
  Loans loans(use);
  const std::size_t most = messages != nullptr ? std::min<std::size_t>(count, UIO_MAXIOV) : 0;
  loans.AddHeader(GPUEXPECT_ADDRESS(messages), most * sizeof(mmsghdr));
  for (std::size_t at = 0; at < most; ++at) loans.AddMessage(&messages[at].msg_hdr, at);
  const int moved = call();
  for (std::size_t at = 0; at < most && static_cast<int>(at) < moved; ++at)
    loans.NoteMoved(messages[at].msg_len, at);
  return moved;
}

// A stream would use the buffer in any later call. C lets it use one of its own instead.
char* UnlessWatched(char* buffer, std::size_t bytes) {
  return IsWatched(GPUEXPECT_ADDRESS(buffer), bytes) ? nullptr : buffer;
}

// A thread of the C library's moves the data later, and nothing says when.
template <typename Request>
void GiveUpOn(const Request* request, const char* function) {
  const HostHooks* watch = Watch();
  if (watch != nullptr && request != nullptr)
    watch->give_up(GPUEXPECT_ADDRESS(request->aio_buf), request->aio_nbytes, function);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)
// NOLINTBEGIN(bugprone-macro-parentheses): the names and the parameters are the C library's.
#define GPUEXPECT_BYTES(function, use, parameters, arguments)   \
  ssize_t function parameters {                                 \
    Loans loans(Buffer::use);                                   \
    loans.Add(GPUEXPECT_ADDRESS(data), size);                   \
    return loans.Returning(GPUEXPECT_REAL(function) arguments); \
  }
#define GPUEXPECT_WHOLE(function, use, bytes, parameters, arguments)  \
  int function parameters {                                           \
    Loans loans(Buffer::use);                                         \
    loans.Add(GPUEXPECT_ADDRESS(data), bytes);                        \
    return loans.ReturningStatus(GPUEXPECT_REAL(function) arguments); \
  }
#define GPUEXPECT_TEXT(function, parameters, arguments)          \
  char* function parameters noexcept {                           \
    Loans loans(Buffer::kWritten);                               \
    loans.Add(GPUEXPECT_ADDRESS(data), size);                    \
    char* text = GPUEXPECT_REAL(function) arguments;             \
    if (text != nullptr) loans.NoteMoved(std::strlen(text) + 1); \
    return text;                                                 \
  }
#define GPUEXPECT_UNITS(function, use, parameters, arguments)         \
  size_t function parameters {                                        \
    Loans loans(Buffer::use);                                         \
    loans.Add(GPUEXPECT_ADDRESS(data), unit * count);                 \
    return loans.Returning(GPUEXPECT_REAL(function) arguments, unit); \
  }
#define GPUEXPECT_PARTS(function, use, parameters, arguments)   \
  ssize_t function parameters {                                 \
    Loans loans(Buffer::use);                                   \
    loans.AddParts(parts, static_cast<std::size_t>(count));     \
    return loans.Returning(GPUEXPECT_REAL(function) arguments); \
  }
#define GPUEXPECT_MESSAGE(function, use, parameters, arguments) \
  ssize_t function parameters {                                 \
    Loans loans(Buffer::use);                                   \
    loans.AddMessage(message);                                  \
    return loans.Returning(GPUEXPECT_REAL(function) arguments); \
  }
#define GPUEXPECT_MESSAGES(function, use, parameters, arguments)                \
  int function parameters {                                                     \
    return LendingMessages(Buffer::use, messages, count,                        \
                           [&] { return GPUEXPECT_REAL(function) arguments; }); \
  }
#define GPUEXPECT_LATER(function, requests, count, parameters, arguments)          \
  int function parameters noexcept {                                               \
    std::for_each_n(requests, count, [](auto* one) { GiveUpOn(one, #function); }); \
    return GPUEXPECT_REAL(function) arguments;                                     \
  }

extern "C" {

// clang-format off
GPUEXPECT_BYTES(read, kWritten, (int fd, void* data, size_t size), (fd, data, size))
GPUEXPECT_BYTES(__read_chk, kWritten, (int fd, void* data, size_t size, size_t room), (fd, data, size, room))
GPUEXPECT_BYTES(pread, kWritten, (int fd, void* data, size_t size, off_t at), (fd, data, size, at))
GPUEXPECT_BYTES(pread64, kWritten, (int fd, void* data, size_t size, off_t at), (fd, data, size, at))
GPUEXPECT_BYTES(__pread_chk, kWritten, (int fd, void* data, size_t size, off_t at, size_t room), (fd, data, size, at, room))
GPUEXPECT_BYTES(__pread64_chk, kWritten, (int fd, void* data, size_t size, off_t at, size_t room), (fd, data, size, at, room))
GPUEXPECT_BYTES(recv, kWritten, (int fd, void* data, size_t size, int flags), (fd, data, size, flags))
GPUEXPECT_BYTES(__recv_chk, kWritten, (int fd, void* data, size_t size, size_t room, int flags), (fd, data, size, room, flags))
GPUEXPECT_BYTES(recvfrom, kWritten, (int fd, void* data, size_t size, int flags, sockaddr* from, socklen_t* length), (fd, data, size, flags, from, length))
GPUEXPECT_BYTES(__recvfrom_chk, kWritten, (int fd, void* data, size_t size, size_t room, int flags, sockaddr* from, socklen_t* length), (fd, data, size, room, flags, from, length))
GPUEXPECT_BYTES(mq_receive, kWritten, (mqd_t queue, char* data, size_t size, unsigned* priority), (queue, data, size, priority))
GPUEXPECT_BYTES(mq_timedreceive, kWritten, (mqd_t queue, char* data, size_t size, unsigned* priority, const timespec* until), (queue, data, size, priority, until))
GPUEXPECT_BYTES(getrandom, kWritten, (void* data, size_t size, unsigned flags), (data, size, flags))
GPUEXPECT_BYTES(getdents64, kWritten, (int fd, void* data, size_t size) noexcept, (fd, data, size))
GPUEXPECT_BYTES(readlink, kWritten, (const char* path, char* data, size_t size) noexcept, (path, data, size))
GPUEXPECT_BYTES(__readlink_chk, kWritten, (const char* path, char* data, size_t size, size_t room) noexcept, (path, data, size, room))
GPUEXPECT_BYTES(readlinkat, kWritten, (int fd, const char* path, char* data, size_t size) noexcept, (fd, path, data, size))
GPUEXPECT_BYTES(__readlinkat_chk, kWritten, (int fd, const char* path, char* data, size_t size, size_t room) noexcept, (fd, path, data, size, room))
GPUEXPECT_BYTES(write, kRead, (int fd, const void* data, size_t size), (fd, data, size))
GPUEXPECT_BYTES(pwrite, kRead, (int fd, const void* data, size_t size, off_t at), (fd, data, size, at))
GPUEXPECT_BYTES(pwrite64, kRead, (int fd, const void* data, size_t size, off_t at), (fd, data, size, at))
GPUEXPECT_BYTES(send, kRead, (int fd, const void* data, size_t size, int flags), (fd, data, size, flags))
GPUEXPECT_BYTES(sendto, kRead, (int fd, const void* data, size_t size, int flags, const sockaddr* to, socklen_t length), (fd, data, size, flags, to, length))

GPUEXPECT_WHOLE(getentropy, kWritten, size, (void* data, size_t size), (data, size))
GPUEXPECT_WHOLE(mq_send, kRead, size, (mqd_t queue, const char* data, size_t size, unsigned priority), (queue, data, size, priority))
GPUEXPECT_WHOLE(mq_timedsend, kRead, size, (mqd_t queue, const char* data, size_t size, unsigned priority, const timespec* until), (queue, data, size, priority, until))
GPUEXPECT_WHOLE(msgsnd, kRead, sizeof(long) + size, (int queue, const void* data, size_t size, int flags), (queue, data, size, flags))
GPUEXPECT_WHOLE(puts, kRead, std::strlen(data) + 1, (const char* data), (data))
GPUEXPECT_WHOLE(fputs, kRead, std::strlen(data) + 1, (const char* data, FILE* file), (data, file))
GPUEXPECT_WHOLE(fputs_unlocked, kRead, std::strlen(data) + 1, (const char* data, FILE* file), (data, file))

GPUEXPECT_TEXT(getcwd, (char* data, size_t size), (data, size))
GPUEXPECT_TEXT(__getcwd_chk, (char* data, size_t size, size_t room), (data, size, room))

GPUEXPECT_UNITS(fread, kWritten, (void* data, size_t unit, size_t count, FILE* file), (data, unit, count, file))
GPUEXPECT_UNITS(fread_unlocked, kWritten, (void* data, size_t unit, size_t count, FILE* file), (data, unit, count, file))
GPUEXPECT_UNITS(__fread_chk, kWritten, (void* data, size_t room, size_t unit, size_t count, FILE* file), (data, room, unit, count, file))
GPUEXPECT_UNITS(__fread_unlocked_chk, kWritten, (void* data, size_t room, size_t unit, size_t count, FILE* file), (data, room, unit, count, file))
GPUEXPECT_UNITS(fwrite, kRead, (const void* data, size_t unit, size_t count, FILE* file), (data, unit, count, file))
GPUEXPECT_UNITS(fwrite_unlocked, kRead, (const void* data, size_t unit, size_t count, FILE* file), (data, unit, count, file))

GPUEXPECT_PARTS(readv, kWritten, (int fd, const iovec* parts, int count), (fd, parts, count))
GPUEXPECT_PARTS(preadv, kWritten, (int fd, const iovec* parts, int count, off_t at), (fd, parts, count, at))
GPUEXPECT_PARTS(preadv64, kWritten, (int fd, const iovec* parts, int count, off_t at), (fd, parts, count, at))
GPUEXPECT_PARTS(preadv2, kWritten, (int fd, const iovec* parts, int count, off_t at, int flags), (fd, parts, count, at, flags))
GPUEXPECT_PARTS(preadv64v2, kWritten, (int fd, const iovec* parts, int count, off_t at, int flags), (fd, parts, count, at, flags))
GPUEXPECT_PARTS(process_vm_readv, kWritten, (pid_t process, const iovec* parts, size_t count, const iovec* theirs, size_t their_count, size_t flags) noexcept, (process, parts, count, theirs, their_count, flags))
GPUEXPECT_PARTS(writev, kRead, (int fd, const iovec* parts, int count), (fd, parts, count))
GPUEXPECT_PARTS(pwritev, kRead, (int fd, const iovec* parts, int count, off_t at), (fd, parts, count, at))
GPUEXPECT_PARTS(pwritev64, kRead, (int fd, const iovec* parts, int count, off_t at), (fd, parts, count, at))
GPUEXPECT_PARTS(pwritev2, kRead, (int fd, const iovec* parts, int count, off_t at, int flags), (fd, parts, count, at, flags))
GPUEXPECT_PARTS(pwritev64v2, kRead, (int fd, const iovec* parts, int count, off_t at, int flags), (fd, parts, count, at, flags))
GPUEXPECT_PARTS(process_vm_writev, kRead, (pid_t process, const iovec* parts, size_t count, const iovec* theirs, size_t their_count, size_t flags) noexcept, (process, parts, count, theirs, their_count, flags))

GPUEXPECT_MESSAGE(recvmsg, kWritten, (int fd, msghdr* message, int flags), (fd, message, flags))
GPUEXPECT_MESSAGE(sendmsg, kRead, (int fd, const msghdr* message, int flags), (fd, message, flags))
GPUEXPECT_MESSAGES(recvmmsg, kWritten, (int fd, mmsghdr* messages, unsigned count, int flags, timespec* limit), (fd, messages, count, flags, limit))
GPUEXPECT_MESSAGES(sendmmsg, kRead, (int fd, mmsghdr* messages, unsigned count, int flags), (fd, messages, count, flags))

GPUEXPECT_LATER(aio_read, &request, 1, (aiocb* request), (request))
GPUEXPECT_LATER(aio_read64, &request, 1, (aiocb64* request), (request))
GPUEXPECT_LATER(aio_write, &request, 1, (aiocb* request), (request))
GPUEXPECT_LATER(aio_write64, &request, 1, (aiocb64* request), (request))
GPUEXPECT_LATER(lio_listio, requests, count, (int mode, aiocb* const* requests, int count, sigevent* done), (mode, requests, count, done))
GPUEXPECT_LATER(lio_listio64, requests, count, (int mode, aiocb64* const* requests, int count, sigevent* done), (mode, requests, count, done))
// clang-format on

// The message's type comes before its text, and counts in neither size.
ssize_t msgrcv(int queue, void* data, size_t size, long type, int flags) {
  Loans loans(Buffer::kWritten);
  loans.Add(GPUEXPECT_ADDRESS(data), sizeof type + size);
  const ssize_t moved = GPUEXPECT_REAL(msgrcv)(queue, data, size, type, flags);
  if (moved >= 0) loans.NoteMoved(sizeof type + static_cast<std::size_t>(moved));
  return moved;
}

// Which way the data goes depends on the end of the pipe.
ssize_t vmsplice(int fd, const iovec* parts, size_t count, unsigned flags) {
  Loans loans((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? Buffer::kWritten : Buffer::kRead);
  loans.AddParts(parts, count);
  return loans.Returning(GPUEXPECT_REAL(vmsplice)(fd, parts, count, flags));
}

int setvbuf(FILE* file, char* buffer, int mode, size_t size) noexcept {
  return GPUEXPECT_REAL(setvbuf)(file, UnlessWatched(buffer, size), mode, size);
}

void setbuffer(FILE* file, char* buffer, size_t size) noexcept {
  if (UnlessWatched(buffer, size) == buffer) return GPUEXPECT_REAL(setbuffer)(file, buffer, size);
  setvbuf(file, nullptr, _IOFBF, size);
}

void setbuf(FILE* file, char* buffer) noexcept { setbuffer(file, buffer, BUFSIZ); }

}  // extern "C"
// NOLINTEND(bugprone-macro-parentheses)
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)

}  // namespace gpuexpect::preloaded
