// A program that knows nothing of gpuexpect. Usage: racer faulty|fixed CASE...
#pragma once

#include <map>
#include <string>

#include "kernels_under_test/cuda_handles.h"

namespace racer {

using workloads::Check;

inline constexpr int kCount = 1024;

// What most cases need. The device is idle before and after each.
struct Scene {
  bool faulty = false;
  workloads::Stream a{"a"};
  workloads::Stream b{"b"};
  workloads::Stream c{"c"};
  workloads::Event event;
  workloads::DeviceArray<int> data{kCount};
  workloads::DeviceArray<int> out{kCount};
  workloads::PinnedArray<int> pinned{kCount};

  void Order(cudaStream_t first, cudaStream_t second) const {
    Check(cudaEventRecord(event, first));
    Check(cudaStreamWaitEvent(second, event));
  }
  void OrderIfFixed(cudaStream_t first, cudaStream_t second) const {
    if (!faulty) Order(first, second);
  }
  void SynchronizeIfFixed(cudaStream_t stream) const {
    if (!faulty) Check(cudaStreamSynchronize(stream));
  }
};

template <typename Function>
Function EntryPoint(const char* name) {
  Function function = nullptr;
  Check(cudaGetDriverEntryPointByVersion(name, reinterpret_cast<void**>(&function), 12000,
                                         cudaEnableDefault));
  return function;
}
// So that the program starts on a machine that has no driver.
#define DRIVER(function) EntryPoint<decltype(&(function))>(#function)

inline std::map<std::string, void (*)(const Scene&)>& Cases() {
  static std::map<std::string, void (*)(const Scene&)> cases;
  return cases;
}

#define RACER_CASE(name)                                                        \
  void name(const Scene& s);                                                    \
  [[maybe_unused]] const bool k##name = Cases().emplace(#name, &(name)).second; \
  void name(const Scene& s)

// Launches `produce` on the first stream.
void Produce(const Scene& s);

#ifdef __CUDACC__
// Each thread takes one element.
__global__ void produce(int* data);
__global__ void consume(const int* data, int* out);
#endif

}  // namespace racer
