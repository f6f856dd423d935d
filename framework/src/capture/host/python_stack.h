// In a Python program the line to blame is a line of Python.
#pragma once

#include <string>

#include "capture/host/call_stacks.h"
#include "capture/python_reader.h"

namespace gpuexpect::detail {

// Whether the process has an interpreter.
bool RunsPython();

// Makes its stacks readable as soon as the calling thread lets another run Python. Call it once.
void PreparePythonStacks();

// Empty on a thread that runs no Python. It does not need the interpreter's lock.
RawStack CurrentPythonStack();

// For a process that HasPythonReader. A thread that runs no Python gets a stack only if its call
// `matters`: its own, or in PyTorch's backward pass the name of the node.
RawStack StackInPythonTest(bool matters);

Stack PythonFrames(const std::string& traceback);

}  // namespace gpuexpect::detail
