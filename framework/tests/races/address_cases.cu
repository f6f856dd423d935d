// Addresses that do not come from cudaMalloc, and those that a warp's lanes make together.
#include <cuda.h>

#include <cstdio>
#include <random>
#include <vector>

#include "races/racer.h"

namespace racer {

__device__ int* from_heap;

__global__ void allocate_and_print() {
  from_heap = static_cast<int*>(malloc(sizeof(int)));
  printf("allocated %d\n", 1);
}

__global__ void use_heap() { *from_heap = 1; }

// A thread with a negative place writes nothing.
template <typename Element>
__global__ void scatter(Element* data, const int* places, Element value) {
  const int place = places[(blockIdx.x * blockDim.x) + threadIdx.x];
  if (place >= 0) data[place] = value;
}

namespace {

constexpr int kScatteredBytes = 1 << 18;

// Stretches of lanes that mostly go on to the next element, and sometimes stay, skip or sit out.
template <typename Element>
void Scatter(const Scene& s, char* bytes, Element value) {
  constexpr int kInSector = 32 / sizeof(Element);
  std::mt19937 random(sizeof(Element));  // NOLINT(bugprone-random-generator-seed)
  std::vector<int> places;
  while (places.size() < kCount) {
    const bool in_sectors = random() % 2 == 0;
    const int unit = in_sectors ? kInSector : 1;
    int place = static_cast<int>(random() % ((kScatteredBytes / sizeof(Element)) - 512));
    place = place / unit * unit;
    for (auto left = unit * (1 + (random() % (64 / unit))); left > 0; --left) {
      const auto choice = in_sectors ? 3 : random() % 12;
      places.push_back(choice == 0 ? -1 : place);
      place += choice == 1 ? 0 : choice == 2 ? 2 : 1;
    }
  }
  Check(cudaMemcpyAsync(s.data.data(), places.data(), s.data.bytes(), cudaMemcpyDefault, s.a));
  scatter<<<4, kCount / 4, 0, s.a>>>(reinterpret_cast<Element*>(bytes), s.data.data(), value);
}

}  // namespace

// Prints a digit for each byte: whether a kernel wrote it.
RACER_CASE(Scattered) {
  constexpr unsigned kOnes = 0x31313131;
  const workloads::DeviceArray<char> bytes(kScatteredBytes);
  Check(cudaMemsetAsync(bytes.data(), '0', bytes.bytes(), s.a));
  Scatter(s, bytes.data(), '1');
  Scatter(s, bytes.data(), static_cast<std::uint16_t>(kOnes));
  Scatter(s, bytes.data(), kOnes);
  Scatter(s, bytes.data(), uint2{kOnes, kOnes});
  Scatter(s, bytes.data(), uint4{kOnes, kOnes, kOnes, kOnes});
  std::string digits(kScatteredBytes, '?');
  Check(cudaMemcpyAsync(digits.data(), bytes.data(), bytes.bytes(), cudaMemcpyDefault, s.a));
  std::printf("[%s]\n", digits.c_str());
}

// The faulty form has a race, and also maps the block a second time.
RACER_CASE(Mapped) {
  constexpr std::size_t kBytes = 2 << 20;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle block = 0;
  CUdeviceptr address = 0;
  DRIVER(cuMemCreate)(&block, kBytes, &properties, 0);
  DRIVER(cuMemAddressReserve)(&address, 2 * kBytes, 0, 0, 0);
  DRIVER(cuMemMap)(address, kBytes, 0, block, 0);
  DRIVER(cuMemSetAccess)(address, kBytes, &access, 1);
  if (s.faulty) DRIVER(cuMemMap)(address + kBytes, kBytes, 0, block, 0);
  auto* data = reinterpret_cast<int*>(address);  // NOLINT(performance-no-int-to-ptr)
  produce<<<1, 1, 0, s.a>>>(data);
  s.OrderIfFixed(s.a, s.b);
  consume<<<1, 1, 0, s.b>>>(data, s.out.data());
}

// Both forms are right.
RACER_CASE(DriversOwnMemory) {
  allocate_and_print<<<1, 1, 0, s.a>>>();
  use_heap<<<1, 1, 0, s.a>>>();
}

}  // namespace racer
