// In a Python program the line to blame is a line of Python.
#pragma once

#include <string>

#include "capture/host/call_stacks.h"

namespace gpuexpect::detail {

// Whether the process has an interpreter whose stacks can be read.
bool RunsPython();

// Empty on a thread that runs no Python.
RawStack CurrentPythonStack();

Stack PythonFrames(const std::string& traceback);

}  // namespace gpuexpect::detail
