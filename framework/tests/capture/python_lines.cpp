// Prints the Python stack of its caller. ctypes gives up the interpreter's lock around each call.
#include <cstdlib>
#include <iostream>

#include "analysis/blame.h"
#include "capture/host/python_stack.h"

namespace detail = gpuexpect::detail;

extern "C" int IsReady() { return detail::CurrentPythonStack().python.empty() ? 0 : 1; }

extern "C" int Print() {
  const char* separator = "";
  std::cout << '[';
  for (const auto& frame : detail::PythonFrames(detail::CurrentPythonStack().python)) {
    std::cout << separator << detail::FileAndLine(frame) << ' ' << frame.function;
    separator = ",";
  }
  std::cout << "]\n";
  return 0;
}

extern "C" void Prepare() {
  detail::PreparePythonStacks();
  std::atexit([] {
    std::cout << "at exit ";
    Print();
  });
}
