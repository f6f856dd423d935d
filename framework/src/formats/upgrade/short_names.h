// Version 1 of known findings and of known races had shorter names than today's. An entry from such
// a file is matched by what its release would have called today's functions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuexpect::detail {

using PatternMatcher = bool (*)(std::string_view pattern, std::string_view name);

// "layers.forward" for "mylib.layers.Attention.forward", or "Finish" for "lib::Finish".
bool IsShortFunction(std::string_view pattern, std::string_view function, PatternMatcher matches);

// "kernel fill in forward" for "kernel fill<Ones> in mylib.layers.Attention.forward".
bool IsShortRacePart(std::string_view pattern, std::string_view part, PatternMatcher matches);

// For chains that do not agree function by function. A lambda had a place and a name of its own,
// and functions with one short name had one place.
bool IsShortChain(const std::vector<std::string>& patterns, const std::vector<std::string>& chain,
                  PatternMatcher matches);

}  // namespace gpuexpect::detail
