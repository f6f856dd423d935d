// Lets the Python package give call stacks. This header needs no CUDA Toolkit.
#pragma once

#include <string>

namespace gpuexpect::detail {

// Gives the calling thread's frames as faulthandler prints them, or nothing on a thread that runs
// no Python. It must not take the interpreter's lock.
using PythonReader = std::string (*)();

// From now on, recordings and audits name lines of Python.
void SetPythonReader(PythonReader reader);
bool HasPythonReader();

}  // namespace gpuexpect::detail
