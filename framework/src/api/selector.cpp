#include <gpuexpect/selector.h>

#include <array>
#include <ostream>
#include <utility>

#include "trace/select.h"
#include "trace/symbols.h"

namespace gpuexpect {
namespace {

detail::SelectorSpec OfKind(OperationKind kind) {
  detail::SelectorSpec spec;
  spec.kind = kind;
  return spec;
}

}  // namespace

Selector Selector::On(CUstream_st* stream, std::uint64_t stream_zero) const {
  Selector narrowed = *this;
  narrowed.spec_.stream_handle =
      stream != nullptr ? reinterpret_cast<std::uint64_t>(stream) : stream_zero;
  return narrowed;
}

Selector Selector::On(std::string stream_name) const {
  Selector narrowed = *this;
  narrowed.spec_.stream_name = std::move(stream_name);
  return narrowed;
}

Selector Selector::In(std::string range, std::optional<std::size_t> occurrence) const {
  Selector narrowed = *this;
  narrowed.spec_.ranges.push_back({std::move(range), occurrence});
  return narrowed;
}

Selector Selector::Nth(std::size_t index) const {
  Selector narrowed = *this;
  narrowed.spec_.nth = index;
  return narrowed;
}

std::ostream& operator<<(std::ostream& out, const Selector& selector) {
  return out << Describe(SpecOf(selector));
}

Selector Operations() { return Selector({}); }

Selector Kernels() { return Selector(OfKind(OperationKind::kKernel)); }

Selector Kernels(std::string glob) {
  detail::SelectorSpec spec = OfKind(OperationKind::kKernel);
  spec.glob = std::move(glob);
  return Selector(std::move(spec));
}

Selector Collectives() { return Selector(detail::ParseSelector("collectives")); }

Selector Copies() { return Selector(OfKind(OperationKind::kCopy)); }

Selector Copies(Direction direction) {
  detail::SelectorSpec spec = OfKind(OperationKind::kCopy);
  spec.direction = direction;
  return Selector(std::move(spec));
}

Selector Memsets() { return Selector(OfKind(OperationKind::kMemset)); }

Selector detail::KernelsWithSymbol(const char* mangled_name) {
  SelectorSpec spec = OfKind(OperationKind::kKernel);
  spec.exact_name = Demangle(mangled_name);
  return Selector(std::move(spec));
}

Selector detail::CopiesOfKind(int memcpy_kind) {
  // In the order of cudaMemcpyKind, which ends with cudaMemcpyDefault.
  constexpr std::array kDirections{Direction::kHostToHost, Direction::kHostToDevice,
                                   Direction::kDeviceToHost, Direction::kDeviceToDevice};
  const auto position = static_cast<std::size_t>(memcpy_kind);
  return position < kDirections.size() ? Copies(kDirections.at(position)) : Copies();
}

}  // namespace gpuexpect
