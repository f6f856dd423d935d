// Commands that a message tells the user to run, ready to paste.
#pragma once

#include <filesystem>
#include <string>

namespace gpuexpect::detail {

std::string AcceptCommand(const std::filesystem::path& candidate);
std::string ReportCommand(const std::filesystem::path& trace);

}  // namespace gpuexpect::detail
