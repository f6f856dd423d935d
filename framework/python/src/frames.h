// Reads the calling thread's Python frames without the interpreter's lock. Array libraries give
// that up around their CUDA calls, and taking it inside one could deadlock.
#pragma once

#include <string>
#include <vector>

namespace gpuexpect::detail {

// As capture/python_reader.h wants it. It leaves out pytest's frames and those that are generated.
std::string CurrentTraceback();

// Each ends with a slash. Frames in `ours` are left out too. The others are for
// SetPackagesUnderTest.
void SetPackageFolders(const std::string& ours, const std::vector<std::string>& under_test);

}  // namespace gpuexpect::detail
