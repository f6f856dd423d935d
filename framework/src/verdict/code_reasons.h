// What a slower kernel's machine code says about why it is slower.
#pragma once

#include <optional>
#include <vector>

#include "code/losses.h"
#include "code/source_lines.h"
#include "verdict/kernels.h"

namespace gpuexpect::detail {

struct Comparison;

struct CodeReason {
  bool is_same = false;  // So are its launches. Then there is nothing more here.
  CodeFigures before{};
  CodeFigures now{};
  std::optional<CodeLoss> loss{};  // The most telling one, of those that its resources do not show.
  std::vector<CodeFigure> grown{};  // Without one, the instructions that it has more of.
  SourceLine line{};
};

// To those of `kernels` that `run` launches, if their cubins were kept. It runs nvdisasm.
void AddMachineCode(const KernelSnapshot& run, StoredKernels& kernels);

// For each kernel whose time has regressed, as far as both sides' code is known. `before` has the
// earlier names.
void AddCodeReasons(const StoredKernels& before, const KernelSnapshot& now, Comparison& comparison);

}  // namespace gpuexpect::detail
