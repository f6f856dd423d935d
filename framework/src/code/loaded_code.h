// The cubins that a test has loaded, which can say why one of its kernels got slower. Thread-safe.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "code/figures.h"
#include "code/source_lines.h"

namespace gpuexpect::detail {

// A process that has this variable leaves its cubins in that folder, for the one that judges it.
inline constexpr const char* kCubinsVariable = "GPUEXPECT_CUBINS";

// It is copied. One of NVIDIA's closed libraries must never be given.
void KeepCubin(std::uint32_t module, std::string_view cubin);
void ForgetCubin(std::uint32_t module);

// Takes those that other processes have left in the folder.
void KeepCubinsIn(const std::filesystem::path& folder);

// These take the fingerprints of kernels. They know nothing of a kernel whose cubin was not kept,
// nor of any if nvdisasm is not installed.
using Fingerprints = std::set<std::string>;
// Of them all together.
std::optional<CodeFigures> FiguresOfLoadedKernels(const Fingerprints& kernels);
// In the one that has the most such instructions. `earlier` is what they all had before.
SourceLine LineInLoadedKernels(const Fingerprints& kernels, CodeFigure figure,
                               const CodeFigures& earlier);

}  // namespace gpuexpect::detail
