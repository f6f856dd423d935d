// Where a test program keeps things: what gpuexpect_add_test built in, unless a setting says
// otherwise.
#pragma once

#include <gpuexpect/detail/call_site.h>

#include <filesystem>

namespace gpuexpect::detail {

std::filesystem::path BaselineFolder(CallSite site);
std::filesystem::path CandidateFolder();
std::filesystem::path RecordingFolder();
std::filesystem::path ProjectFolder();  // May be empty.

}  // namespace gpuexpect::detail
