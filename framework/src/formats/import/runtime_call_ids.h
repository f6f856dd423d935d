#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gpuexpect::detail {

// The function of CUDA's runtime that has this callback id in CUPTI, named as PlainCallName would.
// It needs no CUDA Toolkit. Nothing for an id that CUDA 13.0 does not have.
std::optional<std::string> RuntimeCallWithId(std::int64_t id);

}  // namespace gpuexpect::detail
