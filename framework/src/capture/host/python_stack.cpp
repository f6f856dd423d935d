#include "capture/host/python_stack.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <sstream>

namespace gpuexpect::detail {
namespace {

// PyTorch gives up the interpreter's lock around its CUDA calls, and taking it could deadlock. The
// function behind Python's faulthandler is the only one that reads a stack without it.
struct Interpreter {
  void* (*this_thread)() = reinterpret_cast<void* (*)()>(dlsym(RTLD_DEFAULT,
                                                               "PyGILState_GetThisThreadState"));
  void (*write_traceback)(int, void*) =
      reinterpret_cast<void (*)(int, void*)>(dlsym(RTLD_DEFAULT, "_Py_DumpTraceback"));
};

const Interpreter& TheInterpreter() {
  static const Interpreter kInterpreter;
  return kInterpreter;
}

}  // namespace

bool RunsPython() {
  return TheInterpreter().this_thread != nullptr && TheInterpreter().write_traceback != nullptr;
}

RawStack CurrentPythonStack() {
  void* thread = TheInterpreter().this_thread();
  if (thread == nullptr) return {};
  static std::mutex mutex;
  static const int kScratch = memfd_create("gpuexpect traceback", MFD_CLOEXEC);
  const std::scoped_lock lock(mutex);
  if (lseek(kScratch, 0, SEEK_SET) != 0) return {};
  TheInterpreter().write_traceback(kScratch, thread);
  std::string text(static_cast<std::size_t>(lseek(kScratch, 0, SEEK_CUR)), '\0');
  if (pread(kScratch, text.data(), text.size(), 0) < 0) return {};
  return {{}, text};
}

// Each frame is a line such as:   File "train.py", line 12 in step
Stack PythonFrames(const std::string& traceback) {
  constexpr std::string_view kBeforeFile = "  File \"";
  constexpr std::string_view kBeforeLine = "\", line ";
  constexpr std::string_view kBeforeFunction = " in ";
  Stack stack;
  std::istringstream lines(traceback);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t file_end = line.rfind(kBeforeLine);
    const std::size_t line_end = line.find(kBeforeFunction, file_end);
    if (line.rfind(kBeforeFile, 0) != 0 || line_end == std::string::npos) continue;
    const std::string function = line.substr(line_end + kBeforeFunction.size());
    stack.push_back(
        {ShortPath(line.substr(kBeforeFile.size(), file_end - kBeforeFile.size()).c_str()),
         static_cast<int>(std::strtol(&line[file_end + kBeforeLine.size()], nullptr, 10)),
         function.rfind('<', 0) == 0 ? "" : function, kPythonModule, 0});
  }
  return stack;
}

}  // namespace gpuexpect::detail
