// What messages say of the inside of a kernel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/timing/hotspots.h"
#include "analysis/timing/kernel_figures.h"

namespace gpuexpect::detail {

inline constexpr const char* kHowToGetLines =
    "Compile the device code with -lineinfo to get source lines. In CMake, "
    "gpuexpect_name_device_lines(<target>) does that";

// "56 registers, no local memory, 4 KiB of shared memory, occupancy 0.5 (limited by registers)".
std::string ResourcesPhrase(const Op& op);
std::string CountersPhrase(const std::vector<LaunchCounters>& runs);

// What usually makes the figure worse, and what to do about it.
std::string_view CauseOf(KernelFigure figure);

std::string Percent(std::uint64_t part, std::uint64_t whole);
// "48% waiting for global or local memory, 20% at a barrier".
std::string StallsPhrase(const Spot& spot);
std::string_view StallMeaning(std::string_view stall);

// The few lines with the most samples, each after a line break and with its source. With `figure`,
// only the stalls that it causes count. Empty if the kernels have no samples.
std::string HotLines(const Pass& pass, const std::vector<Index>& ops,
                     std::optional<KernelFigure> figure = std::nullopt);

}  // namespace gpuexpect::detail
