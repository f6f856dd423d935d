// Runs this program again, so that a test can be measured in a process of its own.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

struct Rerun {
  std::string recording;  // Says which of the program's recordings is wanted.
  std::vector<std::string> more_arguments;
  std::string folder;  // That it starts in.
  std::chrono::seconds limit{};
  std::vector<std::string> command{};  // In place of this process's own.
};

// It starts with this process's first arguments and environment, and its output is dropped.
// Nothing if it does not hand the recording over.
std::optional<Trace> RunAgain(const Rerun& rerun);

// Whether this process is such a run.
bool IsRunAgain();
// Hands the trace over if it is the one that is wanted. Throws Error.
void OfferRecording(const std::string& recording, const Trace& trace);

}  // namespace gpuexpect::detail
