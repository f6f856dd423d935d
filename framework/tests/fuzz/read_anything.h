#pragma once

#include <filesystem>

// Uses the file in every way that any of gpuexpect's files, a PyTorch trace or a cubin is used.
// Returns whether any reader took it. Only gpuexpect's own Error is caught.
bool ReadAnything(const std::filesystem::path& path);
