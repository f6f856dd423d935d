#include "capture/access/cuda_addresses.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>

#include "capture/access/host/guarded_pages.h"

namespace gpuexpect::detail {
namespace {

void* PageOf(std::uint64_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(GuardedPages::PagesOf({address, address}).begin);
}

bool IsMapped(std::uint64_t address) { return msync(PageOf(address), 1, MS_ASYNC) == 0; }

bool IsReadable(std::uint64_t address) {
  char byte = 0;
  const iovec here{&byte, 1};
  const iovec there{PageOf(address), 1};
  return process_vm_readv(getpid(), &here, 1, &there, 1, 0) == 1 || errno != EFAULT;
}

}  // namespace

void CudaAddresses::Note(ByteRange range, Index until) {
  if (range.begin >= range.end) return;
  const std::optional<Index> after = std::prev(cudas_until_.upper_bound(range.end))->second;
  cudas_until_.erase(cudas_until_.lower_bound(range.begin), cudas_until_.upper_bound(range.end));
  cudas_until_[range.begin] = until;
  cudas_until_[range.end] = after;
}

// No call announces a module's own data or the device's heap. But the driver reserves the addresses
// of all device memory in the process, with pages that the host cannot read.
bool CudaAddresses::HasPageableMemory(const ByteSet& bytes, Index launch) const {
  for (std::optional<ByteRange> next = FirstFrom(bytes, 0); next;) {
    const auto following = cudas_until_.upper_bound(next->begin);
    const std::optional<Index> until = std::prev(following)->second;
    const bool was_cudas = until && launch < *until;
    if (!was_cudas && IsReadable(next->begin)) return true;
    if (!until && !IsMapped(next->begin)) return true;  // It has just been freed.
    // A device's smallest allocation is 2 MiB, and so one look serves for that much.
    constexpr std::uint64_t kGranule = 2 << 20;
    std::uint64_t end = was_cudas ? ~std::uint64_t{0} : (next->begin | (kGranule - 1)) + 1;
    if (following != cudas_until_.end()) end = std::min(end, following->first);
    next = FirstFrom(bytes, end);
  }
  return false;
}

}  // namespace gpuexpect::detail
