// The cubins that a test has loaded, which can say why one of its kernels got slower. Thread-safe.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "code/figures.h"
#include "code/source_lines.h"

namespace gpuexpect::detail {

// A process that has this variable leaves its cubins in that folder, for the one that judges it.
inline constexpr const char* kCubinsVariable = "GPUEXPECT_CUBINS";

// It is copied. One of NVIDIA's closed libraries must never be given.
void KeepCubin(std::uint32_t module, std::string_view cubin);
// The latest few MiB of these are still kept, since a recording can outlive its module.
void ForgetCubin(std::uint32_t module);

// Takes those that other processes have left in the folder.
void KeepCubinsIn(const std::filesystem::path& folder);

// A kernel's fingerprint and its demangled name. Two kernels can have the same code on other lines.
using KernelIdentity = std::pair<std::string, std::string>;
using KernelIdentities = std::set<KernelIdentity>;

// These know nothing of a kernel whose cubin was not kept, nor of any if nvdisasm is not installed.
// Of them all together.
std::optional<CodeFigures> FiguresOfLoadedKernels(const KernelIdentities& kernels);
// In the one that has the most such instructions. `earlier` is what they all had before.
SourceLine LineInLoadedKernels(const KernelIdentities& kernels, CodeFigure figure,
                               const CodeFigures& earlier);

}  // namespace gpuexpect::detail
