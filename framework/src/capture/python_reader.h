// Lets the Python package give call stacks. This header needs no CUDA Toolkit.
#pragma once

#include <string>
#include <vector>

namespace gpuexpect::detail {

// Gives the calling thread's frames as faulthandler prints them, or nothing on a thread that runs
// no Python. It must not take the interpreter's lock.
using PythonReader = std::string (*)();

// From now on, recordings and audits name lines of Python.
void SetPythonReader(PythonReader reader);
bool HasPythonReader();

// The calling thread begins or ends a wait for PyTorch's backward pass, which runs on another.
void NoteBackwardPass(bool begins);

}  // namespace gpuexpect::detail
