#pragma once

#include <filesystem>

// Uses the file in every way that a trace, a PyTorch trace, a baseline or a candidate is used.
// Returns whether any reader took it. Only gpuexpect's own Error is caught.
bool ReadAnything(const std::filesystem::path& path);
