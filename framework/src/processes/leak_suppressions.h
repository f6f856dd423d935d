// NVIDIA's Sanitizer API leaks a few bytes, which would fail a program that is built with
// LeakSanitizer or AddressSanitizer and has no leak of its own.
#pragma once

#include <filesystem>
#include <string>

namespace gpuexpect::detail {

// Takes a value of LSAN_OPTIONS, and returns one that also excuses that leak. LeakSanitizer reads
// only one file of suppressions, so this writes one into `folder` that has the user's too. Throws
// Error.
std::string ExcusingSanitizersLeak(const std::string& options, const std::filesystem::path& folder);

}  // namespace gpuexpect::detail
