#include "capture/access/cuda_addresses.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

namespace gpuexpect::detail {
namespace {

class KernelsAddresses : public testing::Test {
 protected:
  static constexpr std::size_t kBytes = 8192;
  static constexpr Index kLaunch = 5;

  ~KernelsAddresses() override { munmap(memory_, kBytes); }

  [[nodiscard]] ByteRange Range(std::size_t begin, std::size_t end) const {
    const auto base = reinterpret_cast<std::uint64_t>(memory_);
    return {base + begin, base + end};
  }
  [[nodiscard]] bool IsPageable(std::size_t begin, std::size_t end) const {
    return addresses_.HasPageableMemory(SetOf({Range(begin, end)}), kLaunch);
  }

  void* memory_ = mmap(nullptr, kBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CudaAddresses addresses_;
};

TEST_F(KernelsAddresses, WhatTheHostCanReadIsPageableWhileItIsNotCudas) {
  addresses_.NoteTaken(Range(100, 200));
  EXPECT_FALSE(IsPageable(100, 200));
  EXPECT_TRUE(IsPageable(150, 201));
  addresses_.NoteGivenUp(Range(100, 150), kLaunch);
  EXPECT_TRUE(IsPageable(100, 101));
  EXPECT_FALSE(IsPageable(150, 200));
}

TEST_F(KernelsAddresses, WhatWasUnregisteredAfterTheLaunchWasStillCudas) {
  addresses_.NoteTaken(Range(0, kBytes));
  addresses_.NoteGivenUp(Range(0, kBytes), kLaunch + 1);
  EXPECT_FALSE(IsPageable(0, kBytes));
}

TEST_F(KernelsAddresses, WhatIsOnlyReservedIsTheDevicesOwn) {
  mprotect(memory_, kBytes, PROT_NONE);
  EXPECT_FALSE(IsPageable(0, kBytes));
}

TEST_F(KernelsAddresses, WhatHasBeenFreedWasPageableUnlessItWasCudas) {
  addresses_.NoteGivenUp(Range(0, 100), kLaunch);
  munmap(memory_, kBytes);
  EXPECT_FALSE(IsPageable(0, 100));
  EXPECT_TRUE(IsPageable(100, 101));
}

}  // namespace
}  // namespace gpuexpect::detail
