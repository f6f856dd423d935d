#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "baseline/compare.h"

namespace gpuexpect::detail {

// The verdict, the differences and the next step. `how_to_update` completes "To accept it, ...".
std::string BaselineText(const BaselineResult& result, const std::filesystem::path& file,
                         std::string_view how_to_update);

}  // namespace gpuexpect::detail
