// Looks for races inside a process that runs tests, one test at a time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "findings/race_verdict.h"

namespace gpuexpect::detail {

class TestRaces {
 public:
  struct Outcome {
    std::string text;                 // If there is a race, or something cannot be judged.
    std::size_t operations = 0;       // That were judged.
    std::size_t added_entries = 0;    // To the file.
    std::optional<std::string> page;  // The HTML report of that.
  };

  // One in a process, before CUDA starts, with LibraryToPreload in LD_PRELOAD. Under
  // GPUEXPECT_UPDATE, new races go into the file and fail no test. Throws Error.
  explicit TestRaces(std::filesystem::path known_file);

  // Waits for the GPU, and judges all that has happened since the last time. A race below a
  // function that matches one of `allowed` does not count. A failure leaves its trace at
  // `trace_file`, and its page beside that. Throws Error.
  Outcome Judge(const std::vector<std::string>& allowed, const std::filesystem::path& trace_file);
  // The same without a verdict.
  static void LeaveOut();

 private:
  RaceJudge judge_;
  const bool updates_;
};

// Throws Error if races cannot be found with this installation.
std::filesystem::path LibraryToPreload();

}  // namespace gpuexpect::detail
