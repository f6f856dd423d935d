// Finds each kernel of one build again in another.
#pragma once

#include <vector>

#include "code/kernels.h"

namespace gpuexpect::detail {

// Points into both builds. One side is null for a kernel that is new, or gone.
struct KernelPair {
  const CompiledKernel* before = nullptr;
  const CompiledKernel* now = nullptr;
};

// Each kernel is in one pair. Two are paired if they are for one compute capability, and have the
// same name, the same name but for template arguments, or the same figures. Where several would do,
// it takes the one with the most similar name, and then the one with the fewest losses.
std::vector<KernelPair> PairKernels(const CompiledCode& before, const CompiledCode& now);

// Without its template arguments.
std::string TemplateNameOf(const CompiledKernel& kernel);

}  // namespace gpuexpect::detail
