#pragma once

#include <cupti_pcsampling.h>

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "capture/cuda/cupti_api.h"

namespace gpuexpect::detail {

// CUPTI's PC sampling in one context, which is enabled while this lives. Not thread-safe.
class PcSampler {
 public:
  // Throws NoProfiling.
  explicit PcSampler(CUcontext context);
  ~PcSampler();
  PcSampler(const PcSampler&) = delete;
  PcSampler& operator=(const PcSampler&) = delete;

  // Once, before the first Start: a sample every 2^`period` cycles. Both throw NoProfiling.
  void Configure(std::uint32_t period);
  void Start();
  // Stop needs an idle device. Drain takes what has been decoded so far. Both throw Error.
  void Stop();
  void Drain();

  [[nodiscard]] bool running() const { return running_; }
  [[nodiscard]] std::uint64_t count() const { return count_; }
  // Adds the samples by source line, and a gap if many were lost.
  void AddTo(Pass& pass) const;

 private:
  // Room for CUPTI to write into.
  struct Buffer {
    void Allocate(std::size_t stall_reasons);

    CUpti_PCSamplingData data{};
    std::vector<CUpti_PCSamplingPCData> pcs;
    std::vector<CUpti_PCSamplingStallReason> stalls;
  };
  using Instruction =
      std::tuple<std::uint64_t, std::string, std::uint64_t>;  // Cubin, symbol, offset.

  std::vector<std::uint32_t> ReadStallReasons();

  CUcontext context_;
  bool running_ = false;
  Buffer cupti_buffer_;
  Buffer own_buffer_;
  std::map<std::uint32_t, Name> stalls_;                                   // By CUPTI's index.
  std::map<Instruction, std::map<std::uint32_t, std::uint64_t>> samples_;  // Then by that index.
  std::uint64_t count_ = 0;
  std::uint64_t dropped_ = 0;
  bool overflowed_ = false;
};

}  // namespace gpuexpect::detail
