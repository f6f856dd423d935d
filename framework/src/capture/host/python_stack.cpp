#include "capture/host/python_stack.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <sstream>
#include <thread>
#include <unordered_map>

#include "capture/host/debug_information.h"
#include "capture/host/thread_roles.h"
#include "capture/python_reader.h"
#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// Of CPython's stable ABI, in which objects are opaque.
struct Interpreter {
  template <typename Function>
  static Function* Find(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  }

  int (*is_running)() = Find<int()>("Py_IsInitialized");
  void* (*this_thread)() = Find<void*()>("PyGILState_GetThisThreadState");
  int (*lock)() = Find<int()>("PyGILState_Ensure");
  void (*unlock)(int) = Find<void(int)>("PyGILState_Release");
  void* (*import)(const char*) = Find<void*(const char*)>("PyImport_ImportModule");
  void* (*call)(void*, const char*, const char*,
                ...) = Find<void*(void*, const char*, const char*, ...)>("PyObject_CallMethod");
  void (*release)(void*) = Find<void(void*)>("Py_DecRef");
  void (*clear_error)() = Find<void()>("PyErr_Clear");
};

const Interpreter& TheInterpreter() {
  static const Interpreter kInterpreter;
  return kInterpreter;
}

// PyTorch gives up the interpreter's lock around its CUDA calls, and taking it there could
// deadlock. Only Python's faulthandler reads a stack without it: faulthandler.register installs a
// signal handler that writes the thread's traceback to a file. No signal is sent; the handler is
// called.
using Handler = void (*)(int);
std::atomic<Handler> traceback_writer = nullptr;

std::atomic<PythonReader> python_reader = nullptr;

int Signal() { return SIGRTMAX - 3; }

int TracebackFile() {
  static const int kFile = memfd_create("gpuexpect traceback", MFD_CLOEXEC);
  return kFile;
}

Handler InstalledHandler() {
  struct sigaction action{};
  sigaction(Signal(), nullptr, &action);
  return action.sa_handler;
}

void Register() {
  const Interpreter& python = TheInterpreter();
  const int state = python.lock();
  void* module = InstalledHandler() == SIG_DFL ? python.import("faulthandler") : nullptr;
  void* result = module != nullptr ? python.call(module, "register", "iii", Signal(),
                                                 TracebackFile(), /*all_threads=*/0)
                                   : nullptr;
  if (result != nullptr) traceback_writer = InstalledHandler();
  python.clear_error();
  python.release(result);
  python.release(module);
  python.unlock(state);
}

std::string Utf8(std::uint32_t code) {
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  std::string bytes(1, static_cast<char>((more > 0 ? 0xFF80U >> more : 0) | (code >> (6 * more))));
  for (unsigned left = more; left-- > 0;)
    bytes += static_cast<char>(0x80U | ((code >> (6 * left)) & 0x3FU));
  return bytes;
}

// A traceback is ASCII, with \xe9, \u4e2d or \U0001f600 for any other character.
std::string Unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t form =
        text.size() > 1 && text[0] == '\\' ? std::string_view("xuU").find(text[1]) : text.npos;
    const std::size_t digits = form != text.npos ? std::size_t{2} << form : 0;
    if (digits == 0 || text.size() < digits + 2 ||
        text.find_first_not_of("0123456789abcdef", 2) < digits + 2) {
      plain += text.front();
      text.remove_prefix(1);
      continue;
    }
    const auto code = std::stoul(std::string(text.substr(2, digits)), nullptr, 16);
    plain += Utf8(static_cast<std::uint32_t>(code));
    text.remove_prefix(digits + 2);
  }
  return plain;
}

// Such as "IndexBackward0", or empty. Looking a symbol up takes long in so large a library.
const std::string& BackwardNodeAt(void* address) {
  constexpr std::string_view kScope = "torch::autograd::generated::";
  static auto& nodes = *new std::unordered_map<void*, std::string>();
  static auto& mutex = *new std::mutex();
  const std::scoped_lock lock(mutex);
  const auto [entry, added] = nodes.try_emplace(address);
  Dl_info symbol{};
  if (!added || dladdr(address, &symbol) == 0 || symbol.dli_sname == nullptr) return entry->second;
  const std::string name = QualifiedName(Demangle(symbol.dli_sname));
  if (StartsWith(name, kScope) && EndsWith(name, "::apply"))
    entry->second = name.substr(kScope.size(), name.rfind("::") - kScope.size());
  return entry->second;
}

RawStack BackwardNodeStack() {
  std::string node;
  for (void* address : CurrentStack().addresses) {
    if (node.empty()) node = BackwardNodeAt(address);
  }
  return {{}, "  File \"\", line 0 in " + (node.empty() ? "torch::autograd" : node) + "\n"};
}

}  // namespace

void SetPythonReader(PythonReader reader) { python_reader = reader; }

bool HasPythonReader() { return python_reader != nullptr; }

RawStack StackInPythonTest(bool matters) {
  RawStack python = RunsPython() ? CurrentPythonStack() : RawStack();
  if (!python.python.empty() || !matters) return python;
  return IsAutogradThread() ? BackwardNodeStack() : CurrentStack();
}

bool RunsPython() {
  return TheInterpreter().is_running != nullptr && TheInterpreter().is_running() != 0;
}

// On a thread of its own, which holds no lock of CUDA's while it waits for the interpreter's.
void PreparePythonStacks() {
  if (RunsPython() && !HasPythonReader()) std::thread(&Register).detach();
}

RawStack CurrentPythonStack() {
  if (const PythonReader read = python_reader) return {{}, read()};
  const Handler write_traceback = traceback_writer;
  // The interpreter removes the handler as it shuts down, and the program may replace it.
  if (write_traceback == nullptr || TheInterpreter().this_thread() == nullptr ||
      InstalledHandler() != write_traceback)
    return {};
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (lseek(TracebackFile(), 0, SEEK_SET) != 0) return {};
  write_traceback(Signal());
  std::string text(static_cast<std::size_t>(lseek(TracebackFile(), 0, SEEK_CUR)), '\0');
  if (pread(TracebackFile(), text.data(), text.size(), 0) < 0) return {};
  return {{}, text};
}

// Each frame is a line such as:   File "train.py", line 12 in step
Stack PythonFrames(const std::string& traceback) {
  constexpr std::string_view kBeforeFile = "  File \"";
  constexpr std::string_view kBeforeLine = "\", line ";
  constexpr std::string_view kBeforeFunction = " in ";
  Stack stack;
  std::istringstream lines(Unescaped(traceback));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t file_end = line.rfind(kBeforeLine);
    const std::size_t line_end = line.find(kBeforeFunction, file_end);
    if (!StartsWith(line, kBeforeFile) || line_end == std::string::npos) continue;
    const std::string function = line.substr(line_end + kBeforeFunction.size());
    if (file_end == kBeforeFile.size()) {
      stack.push_back({"", 0, function, kOperatorModule, 0});
      continue;
    }
    stack.push_back(
        {ShortPath(line.substr(kBeforeFile.size(), file_end - kBeforeFile.size()).c_str()),
         static_cast<int>(std::strtol(&line[file_end + kBeforeLine.size()], nullptr, 10)),
         StartsWith(function, "<") ? "" : function, kPythonModule, 0});
  }
  return stack;
}

}  // namespace gpuexpect::detail
