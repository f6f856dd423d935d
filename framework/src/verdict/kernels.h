// The resources and counters that a baseline keeps, and whether they have changed.
// docs/assertions.md gives the rules in words.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "verdict/rules.h"
#include "verdict/verdict.h"

namespace gpuexpect::detail {

// Points into its trace.
struct KernelSnapshot {
  const Pass* pass = nullptr;  // Null for a candidate, which has only `kernels`.
  StoredKernels kernels;
  std::map<std::string, std::vector<Index>> launches;  // For each of them that the pass has.
  std::optional<std::string> why_no_counters;  // They were asked for, and the machine has none.
};

KernelSnapshot SnapshotKernels(const Pass& pass);

struct KernelComparison {
  std::vector<FigureVerdict> verdicts;  // Of what either side has.
  bool resources_unchecked = false;     // The baseline lacks some.
  bool counters_missing = false;        // The baseline has some that the recording could have had.
  std::map<std::string, std::string>
      earlier_compilers;  // Of the kernels whose compiler has changed.
};

// `structure` is the baseline's. Only the kernels that all its processes had are compared.
KernelComparison CompareKernels(const StoredKernels& baseline, const Structure& structure,
                                const KernelSnapshot& now, const Rules& rules);

// `now`, with the counters of `stored` where this machine could give none.
StoredKernels KeepingCounters(StoredKernels now, const StoredKernels& stored);

// Of several processes, the median of each counter and the worst of each resource, so that a
// baseline made from two compilers holds for both.
StoredKernels Pooled(const std::vector<StoredKernels>& processes);

}  // namespace gpuexpect::detail
