// Applying a selector to one pass.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <string>
#include <string_view>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// The calls made inside the NVTX ranges that match a glob, by name or as "domain:name".
class RangeScope {
 public:
  RangeScope(const Pass& pass, std::string_view glob);

  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] bool Contains(const Call& call) const;

 private:
  struct Interval {
    std::uint64_t thread;  // kAnyThread for start/end ranges.
    Nanos start;
    Nanos end;
  };
  static constexpr std::uint64_t kAnyThread = ~std::uint64_t{0};

  [[nodiscard]] bool Covers(std::uint64_t thread, Nanos time) const;

  std::vector<Interval> ranges_;  // Sorted, and disjoint within a thread.
};

// Indices into pass.ops, ascending. Throws CannotJudge if the selector names a range or a stream
// name that the pass does not have, since a count of zero would then prove nothing.
std::vector<Index> Select(const Pass& pass, const SelectorSpec& selector);

// The same, but matching nothing is CannotJudge too, with the nearest names.
std::vector<Index> SelectSome(const Pass& pass, const SelectorSpec& selector);

// Throws CannotJudge if the two share an operation.
void RequireDisjoint(const std::vector<Index>& a, const SelectorSpec& a_selector,
                     const std::vector<Index>& b, const SelectorSpec& b_selector);

// As the user would write it in C++.
std::string Describe(const SelectorSpec& selector);

// Reads the command line's form, such as "kernels:gemm*". Throws Error.
SelectorSpec ParseSelector(std::string_view text);

}  // namespace gpuexpect::detail
