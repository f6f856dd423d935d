#pragma once

#include <string>
#include <vector>

#include "verdict/compare.h"

namespace gpuexpect::detail {

// Why those kernels have regressed and at which lines, as far as the recording shows, or else how
// to find out. Each line comes after a line break.
std::string KernelDiagnoses(const std::vector<std::string>& kernels, const Comparison& comparison,
                            const Snapshot& now);

}  // namespace gpuexpect::detail
