// Calls into NVIDIA's libraries, as an ordinary suite has them.
#pragma once

#include <cufft.h>

#include <cstdint>

#include "kernels_under_test/blas_step.h"
#include "kernels_under_test/cuda_handles.h"

namespace trials {

// Products of square matrices of scattered values, which draw more power than zeros do.
class Gemm {
 public:
  enum class Precision : std::uint8_t { kSingle, kHalf };

  Gemm(Precision precision, int size, int products);
  void Enqueue() const;

 private:
  Precision precision_;
  int size_;
  int products_;
  workloads::Stream stream_{"gemm"};
  workloads::BlasHandle blas_ = workloads::CreateBlasHandle(stream_);
  workloads::DeviceArray<std::uint32_t> input_;
  workloads::DeviceArray<std::uint32_t> output_;
};

// A batch of complex transforms of 64 MiB in all.
class Fft {
 public:
  Fft();
  ~Fft() { cufftDestroy(plan_); }
  Fft(const Fft&) = delete;
  Fft& operator=(const Fft&) = delete;
  void Enqueue() const;

 private:
  workloads::Stream stream_{"fft"};
  workloads::DeviceArray<cufftComplex> input_;
  workloads::DeviceArray<cufftComplex> output_;
  cufftHandle plan_ = 0;
};

// CUB's radix sort, with its scratch memory from a pool that keeps it.
class RadixSort {
 public:
  RadixSort();
  void Enqueue() const;

 private:
  workloads::Stream stream_{"sort"};
  workloads::DeviceArray<std::uint32_t> keys_;
  workloads::DeviceArray<std::uint32_t> sorted_;
};

}  // namespace trials
