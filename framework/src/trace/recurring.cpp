#include "trace/recurring.h"

#include <algorithm>

#include "trace/evidence.h"

namespace gpuexpect::detail {

std::vector<const Pass*> PassesOfKind(const Trace& trace, PassKind kind) {
  std::vector<const Pass*> passes;
  for (const Pass& pass : trace.passes) {
    if (pass.kind == kind) passes.push_back(&pass);
  }
  return passes;
}

std::vector<const Pass*> FollowedPasses(const Trace& trace) {
  std::vector<const Pass*> passes = PassesOfKind(trace, PassKind::kMemory);
  passes.insert(passes.begin(), FindDetailedPass(trace));
  for (const Trace& step : trace.other_steps) passes.push_back(FindDetailedPass(step));
  passes.erase(std::remove(passes.begin(), passes.end(), nullptr), passes.end());
  return passes;
}

RunWithMost MostThatRecurs(const std::vector<const Pass*>& runs,
                           const std::function<std::uint64_t(const Pass&)>& amount_of) {
  std::vector<std::uint64_t> amounts;
  amounts.reserve(runs.size());
  for (const Pass* run : runs) amounts.push_back(amount_of(*run));
  const auto middle = amounts.begin() + static_cast<std::ptrdiff_t>(amounts.size() / 2);
  // A single run is both halves, since the largest of an empty range is its end.
  const auto early = std::max_element(amounts.begin(), middle);
  const auto late = std::max_element(middle, amounts.end());
  const auto most = *early <= *late ? early : late;
  const auto reach = std::count_if(amounts.begin(), amounts.end(),
                                   [&](std::uint64_t amount) { return amount >= *most; });
  return {runs[static_cast<std::size_t>(most - amounts.begin())],
          *most,
          {static_cast<std::size_t>(reach), runs.size()}};
}

}  // namespace gpuexpect::detail
