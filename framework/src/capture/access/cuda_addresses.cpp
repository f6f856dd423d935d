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

void CudaAddresses::Note(ByteRange range, bool are_cudas) {
  if (range.begin >= range.end) return;
  const Owner after = std::prev(owners_.upper_bound(range.end))->second;
  owners_.erase(owners_.lower_bound(range.begin), owners_.upper_bound(range.end));
  owners_[range.begin] = are_cudas ? Owner::kCuda : Owner::kCudaOnce;
  owners_[range.end] = after;
}

// No call announces a module's own data or the device's heap. But the driver reserves the addresses
// of all device memory in the process, with pages that the host cannot read.
bool CudaAddresses::HasPageableMemory(const ByteSet& bytes) const {
  for (std::optional<ByteRange> next = FirstFrom(bytes, 0); next;) {
    const auto following = owners_.upper_bound(next->begin);
    const Owner owner = std::prev(following)->second;
    if (owner != Owner::kCuda && IsReadable(next->begin)) return true;
    if (owner == Owner::kUnknown && !IsMapped(next->begin)) return true;  // It has just been freed.
    // A device's smallest allocation is 2 MiB, and so one look serves for that much.
    constexpr std::uint64_t kGranule = 2 << 20;
    std::uint64_t end =
        owner == Owner::kCuda ? ~std::uint64_t{0} : (next->begin | (kGranule - 1)) + 1;
    if (following != owners_.end()) end = std::min(end, following->first);
    next = FirstFrom(bytes, end);
  }
  return false;
}

}  // namespace gpuexpect::detail
