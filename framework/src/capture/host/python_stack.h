// In a Python program the line to blame is a line of Python.
#pragma once

#include <string>
#include <vector>

#include "capture/host/call_stacks.h"
#include "capture/python_reader.h"

namespace gpuexpect::detail {

// Whether the process has an interpreter.
bool RunsPython();

// Makes its stacks readable as soon as the calling thread lets another run Python. Call it once.
void PreparePythonStacks();

// For a process that has not imported the package: as if it had called SetPythonReader.
void ReadPythonStacksFromNowOn();

// Empty on a thread that runs no Python. It does not need the interpreter's lock.
RawStack CurrentPythonStack();

// For a process that HasPythonReader. In PyTorch's backward pass, it has the step's name and the
// pass's caller. Any other thread that runs no Python gets its own stack, if its call `matters`.
RawStack StackInPythonTest(bool matters);

// The autograd node among those native functions, innermost first, such as "IndexBackward0". If
// there is none, the function that the engine has called.
std::string BackwardStepIn(const std::vector<std::string>& functions);

// As ShortPath, but one in a package under test begins with the package's name.
std::string ShortPythonPath(const std::string& file);

Stack PythonFrames(const std::string& traceback);

}  // namespace gpuexpect::detail
