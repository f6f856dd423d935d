// Closed libraries and CUB, each on three streams with buffers of their own. The faulty forms then
// read one stream's result on another.
#include <cublas_v2.h>
#include <cufft.h>

#include <array>
#include <cub/device/device_radix_sort.cuh>

#include "races/racer.h"

namespace racer {
namespace {

constexpr int kSide = 512;
constexpr int kElements = kSide * kSide;

struct Buffers {
  workloads::DeviceArray<float> in{std::size_t{2} * kElements};
  workloads::DeviceArray<float> out{std::size_t{2} * kElements};
};

void Require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("a library's call failed");
}

template <typename Enqueue>
void OnEachStream(const Scene& s, Enqueue enqueue) {
  const std::array<Buffers, 3> buffers;
  const std::array<cudaStream_t, 3> streams{s.a, s.b, s.c};
  for (std::size_t at = 0; at < 2 * streams.size(); ++at)
    enqueue(at % 3, streams.at(at % 3), buffers.at(at % 3).in.data(),
            buffers.at(at % 3).out.data());
  s.OrderIfFixed(s.a, s.b);
  consume<<<1, 1, 0, s.b>>>(reinterpret_cast<int*>(buffers[0].out.data()) + kElements - 1,
                            s.out.data());
  Check(cudaDeviceSynchronize());
}

}  // namespace

RACER_CASE(Blas) {
  cublasHandle_t blas = nullptr;
  Require(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS);
  OnEachStream(s, [&](std::size_t /*number*/, cudaStream_t stream, float* in, float* out) {
    const float one = 1;
    cublasSetStream(blas, stream);
    Require(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, in, kSide,
                        in + kElements, kSide, &one, out, kSide) == CUBLAS_STATUS_SUCCESS);
  });
  cublasDestroy(blas);
}

// On Hopper its kernels use tensor loads.
RACER_CASE(HalfBlas) {
  cublasHandle_t blas = nullptr;
  Require(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS);
  OnEachStream(s, [&](std::size_t /*number*/, cudaStream_t stream, float* in, float* out) {
    const float one = 1;
    cublasSetStream(blas, stream);
    Require(cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, kSide, 2 * kSide, kSide, &one, in,
                         CUDA_R_16F, kSide, in + kElements, CUDA_R_16F, kSide, &one, out,
                         CUDA_R_16F, kSide, CUBLAS_COMPUTE_32F,
                         CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_SUCCESS);
  });
  cublasDestroy(blas);
}

RACER_CASE(Fft) {
  std::array<cufftHandle, 3> plans{};
  for (cufftHandle& plan : plans)
    Require(cufftPlan2d(&plan, kSide, kSide, CUFFT_C2C) == CUFFT_SUCCESS);
  Check(cudaDeviceSynchronize());
  OnEachStream(s, [&](std::size_t number, cudaStream_t stream, float* in, float* out) {
    cufftSetStream(plans.at(number), stream);
    Require(cufftExecC2C(plans.at(number), reinterpret_cast<cufftComplex*>(in),
                         reinterpret_cast<cufftComplex*>(out), CUFFT_FORWARD) == CUFFT_SUCCESS);
  });
  for (const cufftHandle plan : plans) cufftDestroy(plan);
}

RACER_CASE(Sort) {
  OnEachStream(s, [&](std::size_t /*number*/, cudaStream_t stream, float* in, float* out) {
    void* scratch = nullptr;
    std::size_t bytes = 0;
    Check(cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, kElements, 0, 32, stream));
    Check(cudaMallocAsync(&scratch, bytes, stream));
    Check(cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, kElements, 0, 32, stream));
    Check(cudaFreeAsync(scratch, stream));
  });
}

}  // namespace racer
