// Workloads whose regressions have a known size, for measuring what the gate catches.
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

// Many tiny kernels, so that the host is what takes time.
class LaunchBurst {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kSlowWrapper,     // Host code after each launch takes as long again.
    kLargeArguments,  // The launch call itself takes 1.5 to 2.3 times as long, by machine.
  };

  explicit LaunchBurst(Regression regression = Regression::kNone) : regression_(regression) {}
  void Enqueue() const;

 private:
  Regression regression_;
  Stream stream_{"burst"};
  DeviceArray<std::uint32_t> counter_{1};
};

}  // namespace trials
