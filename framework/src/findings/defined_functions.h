// Which functions the running program has, whether or not a test reaches them.
#pragma once

#include <gpuexpect/values.h>

#include <string>

namespace gpuexpect::detail {

// Whether the program has no function of that name in a chain. It is false unless the same search
// finds the function of `present`, since symbols may be stripped. In Python it looks in that
// frame's file only, and is false for a name from another.
bool IsGone(const std::string& function, const SourceLocation& present);

}  // namespace gpuexpect::detail
