// What a body does in some of its runs only. Record follows such a body for two of its periods, so
// what recurs shows in both halves of those runs, and a cache that fills once does not.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// In order. They are consecutive runs of the body.
std::vector<const Pass*> PassesOfKind(const Trace& trace, PassKind kind);

// The runs whose calls have stacks. The detailed pass comes first, and the others can have work
// that only some runs or steps do.
std::vector<const Pass*> FollowedPasses(const Trace& trace);

struct HowOften {
  std::size_t runs = 1;
  std::size_t of = 1;
};

struct RunWithMost {
  const Pass* pass = nullptr;
  std::uint64_t amount = 0;
  HowOften often{};  // How many of the runs have at least that amount.
};

// The run with the largest amount that both halves of `runs` reach. Needs at least one run.
RunWithMost MostThatRecurs(const std::vector<const Pass*>& runs,
                           const std::function<std::uint64_t(const Pass&)>& amount_of);

}  // namespace gpuexpect::detail
