#pragma once

#include <set>
#include <string>
#include <string_view>

namespace gpuexpect::detail {

// A sentence with the names most like a misspelt one. `plural` says what they are, as in "kernels".
std::string Nearest(std::string_view wanted, const std::set<std::string>& names,
                    std::string_view plural);

}  // namespace gpuexpect::detail
