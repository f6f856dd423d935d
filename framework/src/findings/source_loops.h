// Reads from source code whether a line is in a loop. A call stack cannot show that, since it is
// the same whichever of its functions repeats the call.
#pragma once

#include <istream>
#include <optional>

namespace gpuexpect::detail {

enum class Language : bool { kCpp, kPython };

struct LineOfLoop {
  bool repeats = false;
  // What the line finds out can end the loop. It cannot in a plain `for` over some inputs.
  bool decides = false;
  bool names_query = false;          // As cudaEventQuery, PyTorch's `query` and CuPy's `done` do.
  bool repeats_until_ready = false;  // As `while (cudaEventQuery(done) != cudaSuccess)` does.
};

// The first line is number 1. Nothing if the source has no such line.
std::optional<LineOfLoop> ReadLineOfLoop(std::istream& source, Language language, int line);

}  // namespace gpuexpect::detail
