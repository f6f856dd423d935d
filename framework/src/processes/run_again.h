// Runs this program again, so that tests can be measured in further processes.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Which tests a further process runs, and how. Each way gives the wanted test another history of
// allocations, on which the times of some kernels depend.
enum class RerunOf : std::uint8_t {
  kTheTest,
  kTheTestTwice,  // The second run counts.
  kTheRest,       // That test, and those that are still to come and may have a baseline.
  kTheRestInAnotherOrder,
};

// How a front starts such a process. It has this process's first environment.
struct Rerun {
  std::vector<std::string> command;
  std::string folder;  // That it starts in.
  std::chrono::seconds limit{};
  // These name an empty folder, so that it does not write or clean up this process's files.
  std::vector<std::string> temporary_folder_variables{};
};

struct WantedRecording {
  std::string name;     // Says which of the program's recordings it is.
  std::size_t nth = 1;  // Of the further processes.
  bool is_cold = false;
  bool is_for_update = false;  // Then the later tests will probably want theirs too.
};

// One process serves the tests that follow too, if they are likely to need it, and its recordings
// are kept until then. Its output is dropped. Nothing if no process hands the recording over.
std::optional<Trace> RecordAgain(const WantedRecording& wanted,
                                 const std::function<Rerun(RerunOf)>& rerun_of);

// To be called as each check of a baseline begins.
void NoteNextCheck();

// Whether this process is such a further one, and if so, how it hands a recording over. That throws
// Error.
bool IsRunAgain();
void OfferRecording(const std::string& name, const Trace& trace);

}  // namespace gpuexpect::detail
