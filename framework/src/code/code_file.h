// The baseline of `gpuexpect code`. docs/file-formats.md describes it.
#pragma once

#include <filesystem>

#include "code/kernels.h"

namespace gpuexpect::detail {

// Both throw Error.
CompiledCode LoadCodeBaseline(const std::filesystem::path& path);
void SaveCodeBaseline(const CompiledCode& code, const std::filesystem::path& path);

// `now`, with what `stored` has for other compute capabilities.
CompiledCode KeepingOtherArchitectures(CompiledCode now, const CompiledCode& stored);

}  // namespace gpuexpect::detail
