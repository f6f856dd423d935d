// Workloads whose regressions have a known size, for measuring what a baseline catches.
#pragma once

#include <cstdint>

#include "kernels_under_test/cuda_handles.h"

namespace trials {

using workloads::DeviceArray;
using workloads::Event;
using workloads::PinnedArray;
using workloads::Stream;

// One kernel of a little over 100 us on Hopper, bound by arithmetic. `work` scales it.
class Arithmetic {
 public:
  explicit Arithmetic(double work = 1);
  void Enqueue() const;

 private:
  int rounds_;
  Stream stream_{"arithmetic"};
  DeviceArray<std::uint32_t> out_;
};

// The same, bound by reading memory.
class Bandwidth {
 public:
  explicit Bandwidth(double work = 1);
  void Enqueue() const;

 private:
  Stream stream_{"bandwidth"};
  DeviceArray<std::uint32_t> values_;
  DeviceArray<std::uint32_t> total_{1};
};

// One warp that runs for about 5 us on Hopper. `work` scales the part that is not the launch's own.
class ShortKernel {
 public:
  explicit ShortKernel(double work = 1);
  void Enqueue() const;

 private:
  int rounds_;
  Stream stream_{"short"};
  DeviceArray<std::uint32_t> out_{32};
};

// Reads an array again and again that takes up a share of the L2 cache. On Hopper, each half of the
// cache keeps a copy of what its SMs read from the other, so about half is all that fits.
class FitsInL2 {
 public:
  explicit FitsInL2(double share, int launches = 16);
  void Enqueue() const;

 private:
  int launches_;
  Stream stream_{"l2"};
  DeviceArray<std::uint32_t> values_;
  DeviceArray<std::uint32_t> total_{1};
};

// A CUDA Graph of a hundred kernels of about 2 us.
class SmallKernelGraph {
 public:
  SmallKernelGraph();
  void Enqueue() const;

 private:
  Stream stream_{"graph"};
  DeviceArray<std::uint32_t> out_{32};
  std::unique_ptr<CUgraphExec_st, workloads::Destroy<&cudaGraphExecDestroy>> graph_;
};

// Two kernels on two streams, each on half of the GPU.
class SideBySide {
 public:
  SideBySide();
  void Enqueue() const;

 private:
  Stream left_{"left"};
  Stream right_{"right"};
  DeviceArray<std::uint32_t> out_;
};

// Works on each of ten chunks while the next is uploaded. Only the last chunk's work is not
// hidden, so the overlap is 0.9.
class Prefetcher {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kHeavyTail,  // The same work in all, but a fifth of it is in the last chunk.
    kExtraLaunch,
    kExtraCopy,
    kExtraAllocation,
    kExtraWait,
    kLostEdge,  // The same calls, but one chunk waits for the event of the one before.
  };

  explicit Prefetcher(Regression regression = Regression::kNone);
  void Enqueue();

 private:
  void Upload(std::size_t chunk);
  void Process(std::size_t chunk);

  Regression regression_;
  Stream upload_{"upload"};
  Stream compute_{"compute"};
  std::vector<Event> uploaded_;
  PinnedArray<std::uint32_t> input_;
  DeviceArray<std::uint32_t> data_;
  std::vector<DeviceArray<std::uint32_t>> leaked_;
};

// One download of 8 MiB to pinned memory. `work` scales it.
class Download {
 public:
  explicit Download(double work = 1);
  void Enqueue() const;

 private:
  Stream stream_{"download"};
  DeviceArray<std::uint32_t> values_;
  PinnedArray<std::uint32_t> out_;
};

// Many tiny kernels, so that the host is what takes time.
class LaunchBurst {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kSlowWrapper,      // Host code after each launch takes as long again.
    kMiddlingWrapper,  // Or 40% as long.
    kSmallWrapper,     // Or 15% as long.
    kLargeArguments,   // The launch call itself takes 1.5 to 2.3 times as long, by machine.
  };

  explicit LaunchBurst(Regression regression = Regression::kNone) : regression_(regression) {}
  void Enqueue() const;

 private:
  Regression regression_;
  Stream stream_{"burst"};
  DeviceArray<std::uint32_t> counter_{1};
};

}  // namespace trials
