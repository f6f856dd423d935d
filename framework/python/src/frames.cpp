// Only a thread itself changes its frames, and they keep their code alive. But the public way to
// them makes objects, which needs the lock. So this reads the interpreter's own structs.
#include "frames.h"

#include <Python.h>
#if PY_VERSION_HEX >= 0x030E0000
#define Py_BUILD_CORE  // NOLINT(readability-identifier-naming)
#include <internal/pycore_interpframe.h>
#elif PY_VERSION_HEX >= 0x030B0000
#define Py_BUILD_CORE  // NOLINT(readability-identifier-naming)
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif

#include <array>
#include <atomic>
#include <cstdio>
#include <string_view>

#include "capture/python_reader.h"
#include "support/prefixes.h"
#include "support/python_packages.h"

namespace gpuexpect::detail {
namespace {

std::atomic<const std::string*> our_folder = nullptr;

// Calls `visit(code, offset in bytes)` from the innermost frame on, until it returns false.
template <typename Visit>
void WalkFrames(PyThreadState& thread, const Visit& visit) {
#if PY_VERSION_HEX >= 0x030B0000
#if PY_VERSION_HEX >= 0x030D0000
  _PyInterpreterFrame* frame = thread.current_frame;
  const auto code_of = &_PyFrame_GetCode;
#else
  _PyInterpreterFrame* frame = thread.cframe->current_frame;
  const auto code_of = [](_PyInterpreterFrame* one) { return one->f_code; };
#endif
  for (; frame != nullptr; frame = frame->previous) {
    if (!_PyFrame_IsIncomplete(frame) &&
        !visit(code_of(frame), 2 * _PyInterpreterFrame_LASTI(frame)))
      return;
  }
#else
  for (PyFrameObject* frame = thread.frame; frame != nullptr; frame = frame->f_back) {
    if (!visit(frame->f_code, 2 * frame->f_lasti)) return;
  }
#endif
}

// It points into the text, or into `escaped` if the text is not ASCII.
std::string_view Escaped(PyObject* text, std::string& escaped) {
  const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
  if (PyUnicode_IS_ASCII(text) != 0)
    return {static_cast<const char*>(PyUnicode_DATA(text)), static_cast<std::size_t>(length)};
  escaped.clear();
  for (Py_ssize_t at = 0; at < length; ++at) {
    const Py_UCS4 letter = PyUnicode_READ_CHAR(text, at);
    std::array<char, 11> code{};
    std::snprintf(code.data(), code.size(), letter < 0x80 ? "%c" : "\\U%08x", letter);
    escaped += code.data();
  }
  return escaped;
}

// "12:30" for an expression that begins in line 12 and ends at column 30. That tells two calls on
// one line apart, so that they stay two call sites when a formatter splits the line.
std::string PositionOf(PyCodeObject* code, int offset) {
#if PY_VERSION_HEX >= 0x030B0000
  int line = 0;
  int column = 0;
  int end_line = 0;
  int end_column = 0;
  PyCode_Addr2Location(code, offset, &line, &column, &end_line, &end_column);
  return std::to_string(line) + (end_column > 0 ? ":" + std::to_string(end_column) : "");
#else
  return std::to_string(PyCode_Addr2Line(code, offset));
#endif
}

// By torch.fx or dataclasses, which keep no file of it.
bool IsGenerated(std::string_view file) {
  return StartsWithAny(file, {"<eval_with_key>", "<string>"});
}

}  // namespace

std::string CurrentTraceback() {
  PyThreadState* thread = PyGILState_GetThisThreadState();
  const std::string* ours = our_folder;
  std::string text;
  if (thread == nullptr || ours == nullptr) return text;
  std::string escaped;
  WalkFrames(*thread, [&](PyCodeObject* code, int offset) {
    const std::string_view file = Escaped(code->co_filename, escaped);
    if (file.find("/_pytest/") != std::string::npos) return false;
    if (StartsWith(file, *ours) || IsGenerated(file)) return true;
    text.append("  File \"").append(file).append("\", line ");
    text.append(PositionOf(code, offset));
    text.append(" in ").append(Escaped(code->co_name, escaped)).append("\n");
    return true;
  });
  return text;
}

void SetPackageFolders(const std::string& ours, const std::vector<std::string>& under_test) {
  PyObject* text = PyUnicode_FromString(ours.c_str());
  std::string escaped;
  // Never freed, since another thread may be reading the last one.
  our_folder = new std::string(Escaped(text, escaped));
  Py_DECREF(text);
  SetPackagesUnderTest(under_test);
}

}  // namespace gpuexpect::detail
