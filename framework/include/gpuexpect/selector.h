// Selectors pick GPU operations out of a recording.
#pragma once

#include <gpuexpect/detail/specs.h>
#include <gpuexpect/errors.h>
#include <gpuexpect/values.h>

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>

#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#endif

struct CUstream_st;

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define GPUEXPECT_DETAIL_STREAM_ZERO ::gpuexpect::detail::kPerThreadStreamHandle
#else
#define GPUEXPECT_DETAIL_STREAM_ZERO ::gpuexpect::detail::kLegacyStreamHandle
#endif

namespace gpuexpect {

class Selector {
 public:
  explicit Selector(detail::SelectorSpec spec) : spec_(std::move(spec)) {}

  // Work on this stream. Leave `stream_zero` alone: as a default argument it is evaluated in the
  // caller's file, so stream 0 means what it means there.
  [[nodiscard]] Selector On(CUstream_st* stream,
                            std::uint64_t stream_zero = GPUEXPECT_DETAIL_STREAM_ZERO) const;
  // Work on the streams whose NVTX name matches the glob.
  [[nodiscard]] Selector On(std::string stream_name) const;
  // Work launched inside an NVTX range whose name, or "domain:name", matches the glob. With
  // `occurrence`, only that one of the matching ranges, counted from zero.
  [[nodiscard]] Selector In(std::string range,
                            std::optional<std::size_t> occurrence = std::nullopt) const;
  // Only the match at this position in submission order, counted from zero after all other filters.
  [[nodiscard]] Selector Nth(std::size_t index) const;

 private:
  friend const detail::SelectorSpec& SpecOf(const Selector& selector) { return selector.spec_; }

  detail::SelectorSpec spec_;
};

std::ostream& operator<<(std::ostream& out, const Selector& selector);

// Kernels, copies and memsets alike.
Selector Operations();

Selector Kernels();
// `*` stands for any text and `?` for one character. The glob is tried on the demangled name with
// and without namespaces, template arguments and parameters. With `!` in front, it picks all the
// other kernels.
Selector Kernels(std::string glob);

// NCCL's kernels, with its sends and receives. Kernels("!nccl*") picks all the others.
Selector Collectives();

Selector Copies();
Selector Copies(Direction direction);

Selector Memsets();

namespace detail {
Selector KernelsWithSymbol(const char* mangled_name);
Selector CopiesOfKind(int memcpy_kind);
}  // namespace detail

#if __has_include(<cuda_runtime_api.h>)

// Launches of exactly this kernel. It is inline because only the caller's own copy of the CUDA
// runtime knows the address.
template <typename... Parameters>
Selector Kernels(void (*kernel)(Parameters...)) {
  const char* name = nullptr;
  const cudaError_t status = cudaFuncGetName(&name, reinterpret_cast<const void*>(kernel));
  if (status == cudaErrorNoDevice || status == cudaErrorInsufficientDriver) {
    return Kernels("<kernel that has no name without a GPU>");
  }
  if (status != cudaSuccess) {
    throw Error(std::string("Kernels(&kernel): cudaFuncGetName: ") + cudaGetErrorString(status));
  }
  return detail::KernelsWithSymbol(name);
}

inline Selector Copies(cudaMemcpyKind kind) { return detail::CopiesOfKind(kind); }

#endif

}  // namespace gpuexpect
