// The buffers of one system call. Their pages are open for as long as this lives.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "capture/access/preloaded/preloaded.h"

namespace gpuexpect::preloaded {

enum class Buffer : bool { kRead, kWritten };

// It allocates only for a buffer that is watched, so a signal handler can still call `write`.
class __attribute__((visibility("hidden"))) Loans {
 public:
  explicit Loans(Buffer use) : use_(use) {}
  // Also if the thread is cancelled in the call.
  ~Loans() {
    const int error = errno;
    for (const Loan& loan : loans_) {
      if (const HostHooks* watch = Watch())
        watch->take_back(loan.buffer, loan.bytes, loan.moved, use_ == Buffer::kWritten);
    }
    errno = error;
  }
  Loans(const Loans&) = delete;
  Loans& operator=(const Loans&) = delete;

  [[nodiscard]] bool empty() const { return loans_.empty(); }

  // `offset` is how many bytes of its message come before it.
  void Add(std::uintptr_t buffer, std::size_t bytes, std::size_t message = 0,
           std::size_t offset = 0) {
    const HostHooks* watch = Watch();
    if (watch != nullptr && watch->lend(buffer, bytes))
      loans_.push_back({buffer, bytes, message, offset, 0});
  }

  // What only describes the data, such as an address to send it to.
  void AddHeader(std::uintptr_t header, std::size_t bytes) { Add(header, bytes, kNoMessage); }

  void AddParts(const iovec* parts, std::size_t count, std::size_t message = 0) {
    if (Watch() == nullptr || parts == nullptr || count > UIO_MAXIOV) return;
    std::size_t offset = 0;
    for (const iovec* part = parts; part != parts + count; offset += part++->iov_len)
      Add(GPUEXPECT_ADDRESS(part->iov_base), part->iov_len, message, offset);
    AddHeader(GPUEXPECT_ADDRESS(parts), count * sizeof(iovec));
  }

  void AddMessage(const msghdr* header, std::size_t message = 0) {
    if (Watch() == nullptr || header == nullptr) return;
    AddParts(header->msg_iov, header->msg_iovlen, message);
    AddHeader(GPUEXPECT_ADDRESS(header->msg_name), header->msg_namelen);
    AddHeader(GPUEXPECT_ADDRESS(header->msg_control), header->msg_controllen);
    AddHeader(GPUEXPECT_ADDRESS(header), sizeof *header);
  }

  // The call has moved the first bytes of that message. Under MSG_TRUNC it names more than fit.
  void NoteMoved(std::size_t bytes, std::size_t message = 0) {
    for (Loan& loan : loans_) {
      if (loan.message == message && bytes > loan.offset)
        loan.moved = std::min(loan.bytes, bytes - loan.offset);
    }
  }

  // For a call that returns how many units it has moved.
  template <typename Count>
  Count Returning(Count count, std::size_t unit = 1) {
    if (count > 0) NoteMoved(static_cast<std::size_t>(count) * unit);
    return count;
  }

  // For a call that moves all or nothing, and returns a negative number for nothing.
  int ReturningStatus(int status) {
    if (status >= 0) NoteMoved(SIZE_MAX);
    return status;
  }

 private:
  static constexpr std::size_t kNoMessage = SIZE_MAX;

  struct Loan {
    std::uintptr_t buffer;
    std::size_t bytes;
    std::size_t message;
    std::size_t offset;
    std::size_t moved;
  };

  Buffer use_;
  std::vector<Loan> loans_;
};

inline bool IsWatched(std::uintptr_t buffer, std::size_t bytes) {
  Loans loans(Buffer::kWritten);
  loans.Add(buffer, bytes);
  return !loans.empty();
}

}  // namespace gpuexpect::preloaded
