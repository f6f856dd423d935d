// Each kernel's resources, counters and annotated source, for the terminal and the reports.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// A source line, or a device function.
struct ProfileRow {
  int line = 0;
  std::string text;
  double share = 0;     // Of the kernel's samples.
  std::string percent;  // Empty if it has none.
  std::string stalls;
};

struct ProfileTable {
  std::string title;  // A file's path, or "Functions".
  std::vector<ProfileRow> rows;
};

struct KernelView {
  std::string name;
  std::uint64_t samples = 0;
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<ProfileTable> tables;
};

struct KernelViews {
  std::vector<std::string> caveats;
  std::vector<KernelView> kernels;  // By samples, or else by time.
};

// `ops` are kernels, in ascending order.
KernelViews ViewKernels(const Pass& pass, const std::vector<Index>& ops);

std::string KernelsText(const KernelViews& views);

}  // namespace gpuexpect::detail
