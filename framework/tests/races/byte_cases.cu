// Each fixed form has no order either, but misses the other stream's bytes by one.
#include <cuda.h>
#include <cuda_pipeline.h>

#include <array>
#include <cstdint>

#include "races/racer.h"

namespace racer {

__constant__ int factor;

__global__ void write_bytes(char* bytes, std::size_t stride, std::size_t count) {
  const std::size_t at = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (at < count) bytes[at * stride] = 1;
}

struct Pointer {
  char* target;
};

__global__ void write_through(const Pointer* pointer) { *pointer->target = 1; }

__global__ void load_async(const int* data, int* out) {
  __shared__ int staged[32];
  __pipeline_memcpy_async(&staged[threadIdx.x], &data[threadIdx.x], sizeof(int));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[threadIdx.x] = staged[threadIdx.x];
}

__global__ void skip_a_member(const int4* data, int* out) {
  const int4 value = *data;
  *out = value.x + value.y + value.w;
}

__global__ void scale(int* out) { *out = factor; }

__global__ void fetch(cudaTextureObject_t texture, int* out) { *out = tex1Dfetch<int>(texture, 0); }

enum class Tensor : std::uint8_t { kLoad, kStore, kBulkLoad, kBulkStore };

// The box is 8 elements by 4 rows, from column 8 of row 2. A bulk copy moves 128 bytes.
template <Tensor kCopy>
__global__ void copy_tile([[maybe_unused]] const __grid_constant__ CUtensorMap map,
                          [[maybe_unused]] int* data) {
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(128) int tile[32];
  __shared__ std::uint64_t barrier;
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(tile));
  const auto done = static_cast<unsigned>(__cvta_generic_to_shared(&barrier));
  if constexpr (kCopy == Tensor::kStore)
    asm volatile(
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {8, 2}], [%1];" ::"l"(&map),
        "r"(to));
  if constexpr (kCopy == Tensor::kBulkStore)
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(data),
                 "r"(to));
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
  if constexpr (kCopy == Tensor::kLoad || kCopy == Tensor::kBulkLoad) {
    asm volatile(
        "mbarrier.init.shared.b64 [%0], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 "
        "_, [%0], 128;" ::"r"(done));
    if constexpr (kCopy == Tensor::kLoad) {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, "
          "{8, 2}], [%2];" ::"r"(to),
          "l"(&map), "r"(done));
    } else {
      asm volatile(
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, "
          "[%2];" ::"r"(to),
          "l"(data), "r"(done));
    }
    asm volatile(
        "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared.b64 ended, [%0], 0; @!ended "
        "bra again; }" ::"r"(done));
  }
#endif
}

namespace {

char* BytesOf(const Scene& s) { return reinterpret_cast<char*>(s.data.data()); }

// `last` is the offset of the other stream's last byte.
void WriteAtOrAfter(const Scene& s, std::size_t last) {
  write_bytes<<<1, 1, 0, s.b>>>(BytesOf(s) + last + (s.faulty ? 0 : 1), 1, 1);
}

template <Tensor kCopy>
void CopyTile(const Scene& s) {
  const std::array<cuuint64_t, 2> sizes{32, 32};
  const cuuint64_t stride = 128;
  const std::array<cuuint32_t, 2> box{8, 4};
  const std::array<cuuint32_t, 2> every{1, 1};
  CUtensorMap map{};
  DRIVER(cuTensorMapEncodeTiled)(
      &map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, s.data.data(), sizes.data(), &stride, box.data(),
      every.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
      CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  copy_tile<kCopy><<<1, 1, 0, s.a>>>(map, s.data.data());
}

}  // namespace

RACER_CASE(Interleaved) {
  constexpr std::size_t kPairs = 8 << 20;
  const workloads::DeviceArray<char> bytes((2 * kPairs) + 2);
  write_bytes<<<kPairs / 256, 256, 0, s.a>>>(bytes.data(), 2, kPairs);
  write_bytes<<<kPairs / 256, 256, 0, s.b>>>(bytes.data() + (s.faulty ? 2 : 1), 2, kPairs);
}

RACER_CASE(ThroughPointer) {
  const workloads::DeviceArray<Pointer> pointer(1);
  pointer.Write({{BytesOf(s) + 77}});
  write_through<<<1, 1, 0, s.a>>>(pointer.data());
  WriteAtOrAfter(s, 77);
}

RACER_CASE(AsyncLoad) {
  load_async<<<1, 32, 0, s.a>>>(s.data.data(), s.out.data());
  WriteAtOrAfter(s, 127);
}

RACER_CASE(UnusedMember) {
  skip_a_member<<<1, 1, 0, s.a>>>(reinterpret_cast<int4*>(s.data.data()), s.out.data());
  WriteAtOrAfter(s, 7);
}

RACER_CASE(CopyIn3d) {
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {s.out.data(), 64, 64, 8};
  copy.dstPtr = {s.data.data(), 32, 32, 4};
  copy.dstPos = {3, 1, 2};
  copy.extent = {5, 2, 3};
  copy.kind = cudaMemcpyDeviceToDevice;
  Check(cudaMemcpy3DAsync(&copy, s.a));
  WriteAtOrAfter(s, (4 * 128) + (2 * 32) + 7);
}

RACER_CASE(MemsetOfWords) {
  DRIVER(cuMemsetD32Async)(reinterpret_cast<CUdeviceptr>(s.data.data()), 0x01020304, 10, s.a);
  WriteAtOrAfter(s, 39);
}

RACER_CASE(BulkLoad) {
  CopyTile<Tensor::kBulkLoad>(s);
  WriteAtOrAfter(s, 127);
}

RACER_CASE(BulkStore) {
  CopyTile<Tensor::kBulkStore>(s);
  WriteAtOrAfter(s, 127);
}

RACER_CASE(TensorLoad) {
  CopyTile<Tensor::kLoad>(s);
  WriteAtOrAfter(s, (5 * 128) + 63);
}

// The rest cannot be seen. Their fixed forms have an order.

RACER_CASE(TensorStore) {
  CopyTile<Tensor::kStore>(s);
  s.OrderIfFixed(s.a, s.b);
  produce<<<1, 1, 0, s.b>>>(s.out.data());
}

RACER_CASE(Constant) {
  Check(cudaMemcpyToSymbolAsync(factor, s.pinned.data(), sizeof(int), 0, cudaMemcpyDefault, s.a));
  s.OrderIfFixed(s.a, s.b);
  scale<<<1, 1, 0, s.b>>>(s.out.data());
}

RACER_CASE(Texture) {
  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {s.data.data(), cudaCreateChannelDesc<int>(), s.data.bytes()};
  const cudaTextureDesc description{};
  cudaTextureObject_t texture = 0;
  Check(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
  Check(cudaMemsetAsync(s.data.data(), 0, sizeof(int), s.a));
  s.OrderIfFixed(s.a, s.b);
  fetch<<<1, 1, 0, s.b>>>(texture, s.out.data());
  Check(cudaDeviceSynchronize());
  Check(cudaDestroyTextureObject(texture));
}

}  // namespace racer
