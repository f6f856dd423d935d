#include <gpuexpect/core.h>

#include "api/claim.h"
#include "member_names.h"
#include "module.h"

namespace gpuexpect::detail {
namespace {

using namespace nb::literals;
using Times = std::optional<std::size_t>;

Allow Limited(const Allow& allow, Times times) { return times ? allow.Times(*times) : allow; }

void BindAllow(nb::module_& module) {
  nb::class_<Allow> allow(module, "Allow");
  const auto by_glob = [&](const char* name, Allow (*make)(std::string)) {
    allow.def_static(
        name, [make](const std::string& glob, Times times) { return Limited(make(glob), times); },
        "glob"_a, nb::kw_only(), "times"_a = nb::none());
  };
  by_glob("call", &Allow::Call);
  by_glob("inside", &Allow::In);
  by_glob("file", &Allow::File);
  allow.def_static(
      "kind",
      [](const std::string& kind, Times times) {
        return Limited(Allow::Kind(MemberNamed<WaitKind>(kind)), times);
      },
      "kind"_a, nb::kw_only(), "times"_a = nb::none());
  allow.def_static(
      "first_use", [](Times times) { return Limited(Allow::FirstUse(), times); }, nb::kw_only(),
      "times"_a = nb::none());
  allow.def("__repr__", &Text<Allow>);
}

Selector On(const Selector& selector, nb::handle stream) {
  return nb::isinstance<nb::str>(stream) ? selector.On(nb::cast<std::string>(stream))
                                         : selector.On(HandleOfStream(stream));
}

}  // namespace

CUstream_st* HandleOfStream(nb::handle stream) {
  nb::object handle = nb::borrow(stream);
  if (nb::hasattr(stream, "__cuda_stream__")) {
    handle = stream.attr("__cuda_stream__")()[1];
  } else if (nb::hasattr(stream, "cuda_stream")) {  // PyTorch's.
    handle = stream.attr("cuda_stream");
  } else if (nb::hasattr(stream, "ptr")) {  // CuPy's.
    handle = stream.attr("ptr");
  }
  std::uintptr_t number = 0;
  if (!nb::try_cast(handle, number))
    throw nb::type_error("give a stream object, its handle as an int, or its NVTX name");
  return reinterpret_cast<CUstream_st*>(number);  // NOLINT(performance-no-int-to-ptr)
}

void BindSelectors(nb::module_& module) {
  nb::class_<Selector>(module, "Selector")
      .def("on", &On, "stream"_a)
      .def("inside", &Selector::In, "nvtx_range"_a, "occurrence"_a = nb::none())
      .def("nth", &Selector::Nth, "index"_a)
      .def("__repr__", &Text<Selector>);
  module.def("operations", [] { return Operations(); });
  module.def(
      "kernels",
      [](const std::optional<std::string>& glob) { return glob ? Kernels(*glob) : Kernels(); },
      "glob"_a = nb::none());
  module.def(
      "copies",
      [](const std::optional<std::string>& direction) {
        return direction ? Copies(MemberNamed<Direction>(*direction)) : Copies();
      },
      "direction"_a = nb::none());
  module.def("collectives", &Collectives);
  module.def("memsets", &Memsets);

  nb::class_<CallSelector>(module, "CallSelector")
      .def("inside", &CallSelector::In, "nvtx_range"_a, "occurrence"_a = nb::none())
      .def("__repr__", &Text<CallSelector>);
  module.def("calls", &Calls, "glob"_a = "*");
  module.def("graph_launches", &GraphLaunches);
  module.def("allocations", &Allocations);
  module.def("module_loads", &ModuleLoads);
  module.def("resource_creations", &ResourceCreations);
  module.def("legacy_stream_calls", &LegacyStreamCalls);
  module.def("pageable_copies", &PageableCopies);
  module.def("capture_escapes", &CaptureEscapes);

  BindAllow(module);
}

}  // namespace gpuexpect::detail
