#include <cublas_v2.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "audit/histogram.h"

namespace histogram {
namespace {

constexpr std::size_t kBytes = Bins::kCount * sizeof(float);

__global__ void add(float* counts, const float* amounts) {
  counts[threadIdx.x] += amounts[threadIdx.x];
}

bool Has(std::string_view fault) {
  const char* planted = std::getenv("HISTOGRAM_FAULT");
  return planted != nullptr && fault == planted;
}

void Finish(cudaStream_t stream) { cudaStreamSynchronize(stream); }

// The three ways to set something up at its first use.
const float* Ones() {
  static const float* const kOnes = [] {
    std::array<float, Bins::kCount> ones{};
    ones.fill(1);
    float* copy = nullptr;
    cudaMalloc(&copy, kBytes);
    cudaMemcpy(copy, ones.data(), kBytes, cudaMemcpyHostToDevice);
    cudaDeviceSynchronize();
    return copy;
  }();
  return kOnes;
}

cublasHandle_t Blas() {
  static std::once_flag once;
  static cublasHandle_t handle = nullptr;
  std::call_once(once, [] {
    cublasCreate(&handle);
    cudaDeviceSynchronize();
  });
  return handle;
}

float* Scratch() {
  static float* scratch = nullptr;
  if (scratch == nullptr) cudaMalloc(&scratch, kBytes);
  return scratch;
}

}  // namespace

Bins::Bins() { cudaMalloc(&counts_, kBytes); }
Bins::~Bins() { cudaFree(counts_); }

void Bins::Clear(cudaStream_t stream) { cudaMemsetAsync(counts_, 0, kBytes, stream); }

void Bins::AddOne(cudaStream_t stream) {
  add<<<1, kCount, 0, Has("stream") ? nullptr : stream>>>(counts_, Ones());
}

void Bins::Double(cudaStream_t stream) {
  float* copy = Scratch();
  if (Has("leak")) cudaMalloc(&copy, kBytes);
  cudaMemcpyAsync(copy, counts_, kBytes, cudaMemcpyDefault, stream);
  add<<<1, kCount, 0, stream>>>(counts_, copy);
  if (Has("wait")) Finish(stream);
}

std::vector<float> Bins::Read(cudaStream_t stream) const {
  std::vector<float> counts(kCount);
  cudaMemcpy2DAsync(counts.data(), 8, counts_, 8, 8, kBytes / 8, cudaMemcpyDefault, stream);
  if (Has("site")) Finish(stream);
  if (!Has("site")) Finish(stream);
  return counts;
}

float Bins::Sum(cudaStream_t stream) const {
  float sum = 0;
  cublasSetStream(Blas(), stream);
  cublasSdot(Blas(), kCount, counts_, 1, Ones(), 1, &sum);
  return sum;
}

}  // namespace histogram
