// The blocks that scripted driver calls allocate and free.
#include "capture/state/allocations.h"

#include "support/expectations.h"

namespace gpuexpect::detail {
namespace {

// The change in bytes, or nothing if a size is not known.
template <typename Parameters>
std::optional<std::int64_t> Make(CUpti_CallbackId id, Parameters parameters,
                                 CUresult result = CUDA_SUCCESS) {
  CUpti_CallbackData data{};
  data.functionParams = &parameters;
  data.callbackSite = CUPTI_API_ENTER;
  EXPECT_THAT(OnMemoryCall(id, data), testing::IsEmpty());
  data.functionReturnValue = &result;
  data.callbackSite = CUPTI_API_EXIT;
  std::int64_t sum = 0;
  for (const BlockChange& change : OnMemoryCall(id, data)) {
    if (!change.bytes) return std::nullopt;
    sum += (change.frees ? -1 : 1) * static_cast<std::int64_t>(*change.bytes);
  }
  return sum;
}

#define MAKE(function, ...) Make(CUPTI_DRIVER_TRACE_CBID_##function, function##_params{__VA_ARGS__})

TEST(Allocations, FreeHasTheSizeOfItsBlockEvenAfterOneThatFailed) {
  CUdeviceptr address = 0x1000;
  EXPECT_EQ(MAKE(cuMemAlloc_v2, &address, 300), 300);
  EXPECT_EQ(Make(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, cuMemFree_v2_params{address},
                 CUDA_ERROR_INVALID_VALUE),
            0);
  EXPECT_EQ(MAKE(cuMemFreeAsync, address, nullptr), -300);
  EXPECT_EQ(MAKE(cuMemFree_v2, address), std::nullopt);
  EXPECT_EQ(MAKE(cuMemFree_v2, 0), 0);
}

TEST(Allocations, VirtualMemoryGoesWithItsLastHandleOrMapping) {
  CUmemAllocationProp properties{};
  CUmemGenericAllocationHandle handle = 7;
  EXPECT_EQ(MAKE(cuMemCreate, &handle, 100, &properties, 0), 100);
  EXPECT_EQ(MAKE(cuMemMap, 1000, 100, 0, handle, 0), 0);
  EXPECT_EQ(MAKE(cuMemMap, 1100, 100, 0, handle, 0), 0);
  EXPECT_EQ(MAKE(cuMemRelease, handle), 0);
  EXPECT_EQ(MAKE(cuMemUnmap, 1000, 200), -100);
}

#if CUDA_VERSION >= 13000
TEST(Allocations, BlockOfAManagedPoolIsManagedMemory) {
  CUmemPoolProps properties{};  // NOLINT(bugprone-invalid-enum-default-initialization): set below.
  properties.allocType = CU_MEM_ALLOCATION_TYPE_MANAGED;
  auto* pool = reinterpret_cast<CUmemoryPool>(&properties);
  CUdeviceptr address = 0x5000'0000;
  EXPECT_EQ(MAKE(cuMemPoolCreate, &pool, &properties), 0);
  EXPECT_EQ(MAKE(cuMemAllocFromPoolAsync, &address, 100, pool, nullptr), 100);
  EXPECT_TRUE(HasManagedMemory());
  EXPECT_STREQ(ManagedAllocationAt(address).value_or(ManagedAllocation()).call,
               "cudaMallocFromPoolAsync");
}
#endif

TEST(Allocations, GraphThatFreesOnLaunchFreesOnlyWhatItsLastLaunchLeft) {
  CUdeviceptr address = 0x6000'0000;
  const auto launch = [&] {
    std::vector<bool> frees;
    for (const BlockChange& change : OnGraphLaunched({{address, 100}}, /*frees_on_launch=*/true))
      frees.push_back(change.frees);
    return frees;
  };
  EXPECT_EQ(MAKE(cuMemAllocAsync, &address, 100, nullptr), 100);  // While it is captured.
  EXPECT_THAT(launch(), testing::ElementsAre(false));
  EXPECT_THAT(launch(), testing::ElementsAre(true, false));
  EXPECT_EQ(MAKE(cuMemFreeAsync, address, nullptr), -100);
  EXPECT_THAT(launch(), testing::ElementsAre(false));
}

TEST(Allocations, ManagedBlockKeepsItsStackAfterItIsFreed) {
  CUdeviceptr address = 0x4000'0000;
  EXPECT_EQ(MAKE(cuMemAllocManaged, &address, 100, 0), 100);
  EXPECT_EQ(MAKE(cuMemFree_v2, address), -100);
  EXPECT_TRUE(ManagedAllocationAt(address + 99).has_value());
  EXPECT_FALSE(ManagedAllocationAt(address + 100).has_value());
}

}  // namespace
}  // namespace gpuexpect::detail
