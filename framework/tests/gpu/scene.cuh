// What most GPU tests start from: three streams, small buffers, and kernels to put on them.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "gpu/spin.cuh"
#include "kernels_under_test/cuda_handles.h"
#include "kernels_under_test/kernel_math.cuh"
#include "support/expectations.h"

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;
using workloads::Check;
using workloads::DeviceArray;
using workloads::Event;
using workloads::PinnedArray;
using workloads::Stream;

// Each test file is a module of its own, with its own copy of these.
[[maybe_unused]] static __global__ void first(std::uint32_t* out) { out[0] = 1; }
[[maybe_unused]] static __global__ void second(std::uint32_t* out) { out[1] = 2; }
[[maybe_unused]] static __global__ void third(std::uint32_t* out) { out[2] = 3; }

// A driver function, without linking the driver. `version` picks the form that CUDA had then.
template <typename Pointer>
Pointer DriverFunction(const char* name, unsigned version = 12000) {
  void* function = nullptr;
  Check(cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault));
  return reinterpret_cast<Pointer>(function);
}

class Scene : public testing::Test {
 protected:
  static constexpr std::size_t kWords = 1024;

  // For tests of waits and order, which need no timing.
  template <typename Body>
  static ge::Recording Hold(Body body) {
    return ge::Record(ge::Options().Passes(0), body);
  }

  // A kernel that is pending when the next call is made.
  void Busy(cudaStream_t stream) const { first<<<1, 1, 0, stream>>>(device_.data()); }

  // Makes later work on `stream` wait for the work that `leader` has now.
  void Follow(cudaStream_t stream, cudaStream_t leader) const {
    Check(cudaEventRecord(link_, leader));
    Check(cudaStreamWaitEvent(stream, link_));
  }

  Stream a_{"A"};
  Stream b_{"B"};
  Stream c_{"C"};
  Event event_;
  Event link_;
  DeviceArray<std::uint32_t> device_{kWords};
  PinnedArray<std::uint32_t> pinned_{kWords};
};

// A wait of this kind, in this call.
inline testing::Matcher<const ge::Wait&> WaitIn(const std::string& call, ge::WaitKind kind) {
  return testing::AllOf(testing::Field("call", &ge::Wait::call, call),
                        testing::Field("kind", &ge::Wait::kind, kind));
}

// A wait whose description has all these parts.
template <typename... Parts>
testing::Matcher<const ge::Wait&> WaitSaying(const Parts&... parts) {
  return testing::Field("description", &ge::Wait::description, Says(parts...));
}

// How a message names a line of the calling file, counted from this one.
#define PLACE(lines_away)                                      \
  (std::filesystem::path(__FILE__).filename().string() + ":" + \
   std::to_string(__LINE__ + (lines_away)))
