#pragma once

#include <string>

namespace gpuexpect::detail {

// The absolute path of this shared library.
const std::string& ThisLibrary();

}  // namespace gpuexpect::detail
