#include "code/occupancy.h"

#include <algorithm>
#include <array>

namespace gpuexpect::detail {
namespace {

// From the CUDA Programming Guide's table of compute capabilities.
struct Multiprocessor {
  int compute_capability;
  std::uint32_t warps;
  std::uint32_t blocks;
  std::uint32_t shared_kibibytes;
};

constexpr std::array<Multiprocessor, 15> kMultiprocessors{{{70, 64, 32, 96},
                                                           {72, 64, 32, 96},
                                                           {75, 32, 16, 64},
                                                           {80, 64, 32, 164},
                                                           {86, 48, 16, 100},
                                                           {87, 48, 16, 164},
                                                           {88, 48, 16, 100},
                                                           {89, 48, 24, 100},
                                                           {90, 64, 32, 228},
                                                           {100, 64, 32, 228},
                                                           {101, 48, 24, 228},
                                                           {103, 64, 32, 228},
                                                           {110, 48, 24, 228},
                                                           {120, 48, 24, 100},
                                                           {121, 48, 24, 100}}};

constexpr std::uint64_t RoundedUp(std::uint64_t value, std::uint64_t unit) {
  return std::max<std::uint64_t>((value + unit - 1) / unit, 1) * unit;
}

}  // namespace

std::optional<std::uint32_t> ResidentWarps(const CodeFigures& kernel, int compute_capability) {
  const auto* const found = std::find_if(
      kMultiprocessors.begin(), kMultiprocessors.end(),
      [&](const Multiprocessor& one) { return one.compute_capability == compute_capability; });
  if (found == kMultiprocessors.end()) return std::nullopt;
  constexpr std::uint64_t kWarpThreads = 32;
  constexpr std::uint64_t kUsualBlockThreads = 256;
  // The registers are in four partitions, from which a warp takes them in units.
  constexpr std::uint64_t kPartitions = 4;
  constexpr std::uint64_t kRegistersOfAPartition = 16384;
  constexpr std::uint64_t kRegisterUnit = 256;
  const bool is_before_ampere = compute_capability < 80;

  const std::uint64_t by_registers =
      kPartitions * (kRegistersOfAPartition /
                     RoundedUp(kernel[CodeFigure::kRegisters] * kWarpThreads, kRegisterUnit));
  const std::uint64_t shared_of_block = RoundedUp(std::uint64_t{kernel[CodeFigure::kSharedBytes]} +
                                                      (is_before_ampere ? 0 : kReservedSharedBytes),
                                                  is_before_ampere ? 256 : 128);
  const std::uint64_t bounds = kernel[CodeFigure::kBlockThreads];
  const std::uint64_t block_warps =
      RoundedUp(bounds != 0 ? bounds : kUsualBlockThreads, kWarpThreads) / kWarpThreads;
  const std::uint64_t blocks = std::min<std::uint64_t>(
      found->blocks, std::uint64_t{found->shared_kibibytes} * 1024 / shared_of_block);
  const auto warps = std::min<std::uint64_t>({found->warps, by_registers, blocks * block_warps});
  return static_cast<std::uint32_t>(bounds != 0 ? warps - (warps % block_warps) : warps);
}

}  // namespace gpuexpect::detail
