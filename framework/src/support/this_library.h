#pragma once

#include <string>

namespace gpuexpect::detail {

// The absolute path of this shared library.
const std::string& ThisLibrary();

// Whether its code has that address.
bool IsInThisLibrary(const void* address);

}  // namespace gpuexpect::detail
