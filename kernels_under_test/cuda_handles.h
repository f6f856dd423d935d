// Owners of CUDA resources. Everything here throws std::runtime_error if CUDA fails.
#pragma once

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExtCudaRt.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace workloads {

inline void Check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA failed: ") + cudaGetErrorString(status));
  }
}

// A deleter that calls a CUDA function.
template <auto kDestroy>
struct Destroy {
  template <typename Handle>
  void operator()(Handle* handle) const {
    kDestroy(handle);
  }
};

class Stream {
 public:
  explicit Stream(const char* name, unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t stream = nullptr;
    Check(cudaStreamCreateWithFlags(&stream, flags));
    stream_.reset(stream);
    nvtxNameCudaStreamA(stream, name);
  }
  operator cudaStream_t() const { return stream_.get(); }  // NOLINT(google-explicit-constructor)

 private:
  std::unique_ptr<CUstream_st, Destroy<&cudaStreamDestroy>> stream_;
};

class Event {
 public:
  Event() {
    cudaEvent_t event = nullptr;
    Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    event_.reset(event);
  }
  operator cudaEvent_t() const { return event_.get(); }  // NOLINT(google-explicit-constructor)

 private:
  std::unique_ptr<CUevent_st, Destroy<&cudaEventDestroy>> event_;
};

template <typename T, auto kAllocate, auto kFree>
class Array {
 public:
  explicit Array(std::size_t size) : size_(size) {
    void* memory = nullptr;
    Check(kAllocate(&memory, bytes()));
    data_.reset(static_cast<T*>(memory));
  }
  [[nodiscard]] T* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(T); }

  // Both wait for all work on the device.
  void Write(const std::vector<T>& values) const {
    Check(cudaMemcpy(data(), values.data(), bytes(), cudaMemcpyDefault));
    Check(cudaDeviceSynchronize());
  }
  [[nodiscard]] std::vector<T> Read() const {
    std::vector<T> values(size_);
    Check(cudaDeviceSynchronize());
    Check(cudaMemcpy(values.data(), data(), bytes(), cudaMemcpyDefault));
    return values;
  }

 private:
  std::size_t size_;
  std::unique_ptr<T, Destroy<kFree>> data_;
};

// cuda_runtime.h overloads these names with templates.
inline cudaError_t AllocateDevice(void** memory, std::size_t bytes) {
  return cudaMalloc(memory, bytes);
}
inline cudaError_t AllocatePinned(void** memory, std::size_t bytes) {
  return cudaMallocHost(memory, bytes);
}

template <typename T>
using DeviceArray = Array<T, &AllocateDevice, &cudaFree>;
template <typename T>
using PinnedArray = Array<T, &AllocatePinned, &cudaFreeHost>;

}  // namespace workloads
