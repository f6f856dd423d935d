#include "capture/host/python_stack.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <future>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>
#include <unordered_map>
#include <utility>

#include "capture/host/debug_information.h"
#include "capture/host/python_names.h"
#include "capture/host/thread_roles.h"
#include "capture/python_reader.h"
#include "support/prefixes.h"
#include "support/python_packages.h"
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
  int (*holds_lock)() = Find<int()>("PyGILState_Check");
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

// Such as "torch::autograd::generated::IndexBackward0::apply", or empty. Looking a symbol up takes
// long in so large a library.
const std::string& ExportedFunctionAt(void* address) {
  static auto& functions = *new std::unordered_map<void*, std::string>();
  static auto& mutex = *new std::mutex();
  std::unique_lock lock(mutex);
  if (const auto known = functions.find(address); known != functions.end()) return known->second;
  lock.unlock();
  Dl_info symbol{};
  const bool is_named = dladdr(address, &symbol) != 0 && symbol.dli_sname != nullptr;
  std::string name = is_named ? Demangle(symbol.dli_sname) : "";
  lock.lock();
  return functions.try_emplace(address, std::move(name)).first->second;
}

struct PythonProgram {
  std::mutex mutex;
  std::map<std::thread::id, std::vector<std::string>> in_backward;  // Tracebacks, outermost first.
};

PythonProgram& ThePythonProgram() {
  static PythonProgram& program = *new PythonProgram();  // A program's trace is made at exit.
  return program;
}

// A backward pass makes thousands of calls from a few hundred places.
std::string CurrentBackwardStep() {
  static auto& steps = *new std::map<std::vector<void*>, std::string>();
  static auto& mutex = *new std::mutex();
  const std::vector<void*> addresses = CurrentStack().addresses;
  std::unique_lock lock(mutex);
  if (const auto known = steps.find(addresses); known != steps.end()) return known->second;
  lock.unlock();
  std::vector<std::string> functions;
  functions.reserve(addresses.size());
  for (void* address : addresses) functions.push_back(ExportedFunctionAt(address));
  lock.lock();
  return steps[addresses] = BackwardStepIn(functions);
}

RawStack BackwardNodeStack() {
  std::string text = "  File \"\", line 0 in " + CurrentBackwardStep() + "\n";
  PythonProgram& program = ThePythonProgram();
  const std::scoped_lock lock(program.mutex);
  // With two, nothing shows whose pass this is.
  if (program.in_backward.size() == 1) text += program.in_backward.begin()->second.front();
  return {{}, text};
}

std::string TracebackByFaulthandler() {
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
  return text;
}

}  // namespace

void SetPythonReader(PythonReader reader) { python_reader = reader; }

void NoteBackwardPass(bool begins) {
  PythonProgram& program = ThePythonProgram();
  const std::scoped_lock lock(program.mutex);
  std::vector<std::string>& tracebacks = program.in_backward[std::this_thread::get_id()];
  if (begins) tracebacks.push_back(CurrentPythonStack().python);
  if (!begins && !tracebacks.empty()) tracebacks.pop_back();
  // A pass inside a pass, as for a checkpoint, is the outer one's.
  if (tracebacks.empty() || IsAutogradThread())
    program.in_backward.erase(std::this_thread::get_id());
}

std::string BackwardStepIn(const std::vector<std::string>& functions) {
  std::string step = "backward";
  for (const std::string& function : functions) {
    const std::string name = QualifiedName(function);
    if (StartsWithAny(name,
                      {"torch::autograd::Engine::", "torch::autograd::python::PythonEngine::"}))
      break;
    if (StartsWith(name, "torch::autograd::") && EndsWith(name, "::apply")) {
      std::string node = StableName(function);
      node.erase(node.rfind("::"));
      // That of an extension is a CppNode<ItsFunction>.
      const std::size_t argument = node.find('<');
      if (argument == std::string::npos) return BareName(node);
      return NameInSource(node.substr(argument + 1, node.rfind('>') - argument - 1));
    }
    if (!name.empty() && !StartsWithAny(name, {"std::", "torch::autograd::Node::"}))
      step = NameInSource(function);
  }
  return step;
}

bool HasPythonReader() { return python_reader != nullptr; }

RawStack StackInPythonTest(bool matters) {
  RawStack python = RunsPython() ? CurrentPythonStack() : RawStack();
  if (!python.python.empty()) return python;
  if (IsAutogradThread()) return BackwardNodeStack();
  return matters ? CurrentStack() : RawStack();
}

bool RunsPython() {
  return TheInterpreter().is_running != nullptr && TheInterpreter().is_running() != 0;
}

// On a thread of its own, which holds no lock of CUDA's while it waits for the interpreter's.
void PreparePythonStacks() {
  if (RunsPython() && !HasPythonReader()) std::thread(&Register).detach();
}

void ReadPythonStacksFromNowOn() {
  if (!RunsPython() || HasPythonReader()) return;
  if (TheInterpreter().holds_lock() != 0) {
    Register();
  } else {
    // The thread that holds the interpreter's lock may be waiting for one of CUDA's that this
    // holds.
    std::packaged_task<void()> task(&Register);
    const std::future<void> registered = task.get_future();
    std::thread(std::move(task)).detach();
    registered.wait_for(std::chrono::seconds(5));
  }
  SetPythonReader([] {
    const std::string text = TracebackByFaulthandler();
    return text.find("  File ") != std::string::npos ? text : "";
  });
}

RawStack CurrentPythonStack() {
  const PythonReader read = python_reader;
  return {{}, read != nullptr ? read() : TracebackByFaulthandler()};
}

std::string ShortPythonPath(const std::string& file) {
  const std::optional<std::string> in_package = PathInPackage(file);
  return in_package ? *in_package : ShortPath(file.c_str());
}

// Each frame is a line such as:   File "train.py", line 12 in step
// A column may follow the line, after a colon. It becomes the frame's offset.
Stack PythonFrames(const std::string& traceback) {
  constexpr std::string_view kBeforeFile = "  File \"";
  constexpr std::string_view kBeforeLine = "\", line ";
  constexpr std::string_view kBeforeFunction = " in ";
  Stack stack;
  std::istringstream lines(Unescaped(traceback));
  bool in_comprehension = false;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t file_end = line.rfind(kBeforeLine);
    const std::size_t line_end = line.find(kBeforeFunction, file_end);
    if (!StartsWith(line, kBeforeFile) || line_end == std::string::npos) continue;
    const std::string function = line.substr(line_end + kBeforeFunction.size());
    // From Python 3.12 on, a comprehension and the function around it are one frame.
    if (std::exchange(in_comprehension,
                      StartsWithAny(function, {"<listcomp>", "<setcomp>", "<dictcomp>"})))
      continue;
    if (file_end == kBeforeFile.size()) {
      stack.push_back({"", 0, function, kOperatorModule, 0});
      continue;
    }
    const std::string file = line.substr(kBeforeFile.size(), file_end - kBeforeFile.size());
    char* rest = nullptr;
    const auto number =
        static_cast<int>(std::strtol(&line[file_end + kBeforeLine.size()], &rest, 10));
    const std::uint64_t column = *rest == ':' ? std::strtoull(rest + 1, nullptr, 10) : 0;
    stack.push_back(
        {ShortPythonPath(file), number, DottedName(file, number, function), kPythonModule, column});
  }
  return stack;
}

}  // namespace gpuexpect::detail
