// The part of `gpuexpect record` that runs inside the program, and how the command instructs it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace gpuexpect::detail {

// The trace's absolute path. Each process writes beside it, with its rank and its id in the name.
inline constexpr const char* kRecordVariable = "GPUEXPECT_RECORD";
// The file of trace_list.h.
inline constexpr const char* kRecordListVariable = "GPUEXPECT_RECORD_LIST";
inline constexpr const char* kHoldVariable = "GPUEXPECT_RECORD_HOLD";
inline constexpr const char* kSkipVariable = "GPUEXPECT_RECORD_SKIP";
inline constexpr const char* kOnlyVariable = "GPUEXPECT_RECORD_ONLY";
inline constexpr const char* kEachVariable = "GPUEXPECT_RECORD_EACH";
inline constexpr const char* kAllCallsVariable = "GPUEXPECT_RECORD_ALL_CALLS";
inline constexpr const char* kSampleVariable = "GPUEXPECT_RECORD_SAMPLE";
inline constexpr const char* kRacesVariable = "GPUEXPECT_RECORD_RACES";

// This process's number, if a launcher such as mpirun started it as one of several.
std::optional<std::string> RankInJob();

// Where this process's trace goes, less its id: `trace`, with the process's rank if it has one in a
// job of several under MPI, torchrun or Slurm.
std::filesystem::path RankedPath(std::filesystem::path trace);

// Called while the driver starts. Returns false if the process is not under `gpuexpect record`.
bool StartProgramRecording();

}  // namespace gpuexpect::detail
