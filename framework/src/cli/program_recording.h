// Runs a program with gpuexpect inside each of its processes, and gathers their traces.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "support/scratch_folder.h"

namespace gpuexpect::detail {

// The exit status that ctest is told to take for a skip.
inline constexpr int kSkipped = 77;

struct Recorded {
  std::unique_ptr<ScratchFolder> drafts;  // Where the traces are, if the output is no plain file.
  int status = 0;
  std::vector<std::filesystem::path> traces;
  bool every_process_saved = true;
};

// Throws Error.
Recorded RecordProgram(const RecordArguments& arguments, const std::string& output);

// Says so if there is none. Throws Error if one is required.
bool SkipsForLackOfGpu();

using JudgeTrace = std::function<Status(const std::filesystem::path&, bool program_succeeded)>;
// Keeps the traces only if the arguments name an output. Nothing if the program succeeded, and none
// of its processes put work on a GPU.
std::optional<Status> RecordAndJudge(const RecordArguments& record, const JudgeTrace& judge);

}  // namespace gpuexpect::detail
