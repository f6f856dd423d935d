// One use of a baseline. Every front follows this one policy for checking, collecting and updating.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "verdict/compare.h"

namespace gpuexpect::detail {

enum class BaselineMode : std::uint8_t {
  kCheck,
  kUpdate,   // Writes the baseline, if the run shows a change.
  kCollect,  // Adds this process to the candidates, whatever it shows.
};

struct BaselineRequest {
  std::filesystem::path file;
  // Stands in for `file` while that does not exist. It is never written.
  std::optional<std::filesystem::path> shared_file;
  std::optional<std::filesystem::path> candidate_folder;
  std::filesystem::path project;
  // Collected candidates are out of date once this file is newer.
  std::filesystem::path program = "/proc/self/exe";
  BaselineMode mode = BaselineMode::kCheck;
  BaselineRules rules;
  bool strict = false;
  // Records the same body in the nth further process, counted from 1, if the front can. It may give
  // nothing.
  std::function<std::optional<Trace>(std::size_t nth)> measure_again;
};

// Whether GPUEXPECT_UPDATE counts. It does not for a trace that was recorded earlier.
enum class Run : bool { kStored, kFresh };

// Adds what the environment asks for to what the front has set. Throws Error.
BaselineRequest WithSettings(BaselineRequest request, Run run);

// Points into its trace.
struct BaselineResult {
  enum class Status : std::uint8_t { kCompared, kMissing, kUpdated, kUpToDate, kCollected };

  enum class Outcome : std::uint8_t {
    kHolds,
    kHoldsWithoutCounters,  // The machine gave none, so the front skips or cannot judge.
    kCannotJudge,           // The rest holds. Under a strict check, it fails instead.
    kFails,
  };

  [[nodiscard]] bool passes() const { return outcome != Outcome::kFails; }

  Status status = Status::kCompared;
  Outcome outcome = Outcome::kHolds;
  std::filesystem::path file;  // That was compared or written.
  Comparison comparison;
  Snapshot now;
  std::size_t measurements = 1;  // How many processes recorded the body.
  std::string first_doubt;  // What the first process alone did not pass on, if others followed.
  std::optional<std::filesystem::path> candidate;  // If one was written.
  std::string candidate_error;                     // If that failed.
  std::optional<std::string> why_not_stored;       // The timing of every process was disturbed.
  bool without_helpers = false;  // The baseline matched only without a range's helper threads.
  std::vector<std::shared_ptr<const Trace>> other_traces;  // It may point into these too.
};

// Throws CannotJudge on missing evidence, and Error on a file that cannot be read or updated.
BaselineResult CheckBaseline(const Trace& trace, const BaselineRequest& request);

}  // namespace gpuexpect::detail
