// How many bytes an x86-64 instruction touches. A fault says only where they begin.
#pragma once

#include <cstdint>
#include <optional>

namespace gpuexpect::detail {

inline constexpr unsigned kWidestAccess = 64;

// Nothing for a rare instruction, and for one that a mask decides.
std::optional<unsigned> BytesTouchedBy(const std::uint8_t* instruction);

}  // namespace gpuexpect::detail
