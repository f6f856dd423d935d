// Finds a kernel or an autotuned function that has gone from a baseline again under another name.
#pragma once

#include <string>
#include <vector>

#include "verdict/structure.h"

namespace gpuexpect::detail {

struct KernelRename {
  std::string before;
  std::string now;
  bool is_same_code = false;  // Otherwise the new kernel has only taken the old one's place.
};

// Pairs the kernels that went with those that came. Two are a pair if they have the same machine
// code, or else the same name but for template arguments, or else the same call site and count.
// Where that leaves a choice, the nearer time decides.
std::vector<KernelRename> PairKernels(const std::vector<StructureChange>& changes,
                                      const StoredKernels& before, const Measurements& times_before,
                                      const Snapshot& run);

// If autotuned functions are gone, and as many unknown ones launch kernels of theirs, gives them
// the new names in these parts of a baseline. Returns whether it has.
bool FollowRenamedSites(const Snapshot& now, Structure& expected, StoredKernels& kernels,
                        Measurements& times);

// Each gives the new name to whatever has the old one.
void Rename(const KernelRename& rename, Structure& structure);
void Rename(const KernelRename& rename, StoredKernels& kernels);
void Rename(const KernelRename& rename, Measurements& measurements);
void Rename(const KernelRename& rename, Timing& timing);

}  // namespace gpuexpect::detail
