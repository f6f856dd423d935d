// The parts of gpuexpect._core, which _core.pyi describes. It only hands values to the library.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <string>

struct CUstream_st;

namespace gpuexpect::detail {

namespace nb = nanobind;

// For a call that may wait for the GPU or for another process.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

void BindSelectors(nb::module_& module);
void BindRecordings(nb::module_& module);
void BindClaims(nb::module_& module);
void BindTests(nb::module_& module);

// Of a number, or of a stream object of any library. Throws TypeError.
CUstream_st* HandleOfStream(nb::handle stream);

// A path in a message need not be UTF-8.
inline nb::str Message(const std::string& text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

}  // namespace gpuexpect::detail
