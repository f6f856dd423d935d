// Where in the source a kernel's instructions come from, if it was compiled with -lineinfo.
#pragma once

#include <string>
#include <vector>

#include "code/kernels.h"

namespace gpuexpect::detail {

struct SourceLine {
  std::string file;  // Relative, if it is below the working directory. Empty if it is not known.
  int line = 0;
};

struct LineQuestion {
  const CodeOrigin* kernel = nullptr;
  CodeFigure figure{};
  std::uint32_t earlier = 0;  // How many such instructions it had before.
  SourceLine* answer = nullptr;
};

// Each answer is the line whose count of such instructions is nearest to what the kernel has
// gained, or else the kernel's first. What is inlined from CUDA's own headers counts as its
// caller's. It runs nvdisasm once a cubin.
void FindLines(const std::vector<LineQuestion>& questions);

// The same, in what `nvdisasm --print-line-info-inline` has printed.
SourceLine LineInListing(std::string_view listing, const LineQuestion& question);

}  // namespace gpuexpect::detail
