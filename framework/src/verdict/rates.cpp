#include "verdict/rates.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <set>

#include "trace/nearest.h"
#include "trace/symbols.h"
#include "verdict/op_labels.h"

namespace gpuexpect::detail {

namespace {

// With those outside a range that the recording was narrowed to.
std::set<std::string> KernelsIn(const Trace& trace) {
  OpLabels label;
  std::set<std::string> kernels;
  for (const Pass& pass : trace.passes) {
    for (const Op& op : pass.ops) {
      if (op.kind == OperationKind::kKernel) kernels.insert(label(op));
    }
  }
  return kernels;
}

}  // namespace

std::map<std::string, Rate> RatesOf(const Trace& trace, const Measurements& measurements) {
  constexpr double kMicrosecondsInASecond = 1e6;
  std::map<std::string, Rate> rates;
  if (trace.declared.empty()) return rates;
  const std::set<std::string> kernels = KernelsIn(trace);
  for (const DeclaredWork& work : trace.declared) {
    const auto matches = [glob = WithoutEnclosingParameters(work.kernels)](
                             const std::string& name) { return MatchesFunction(glob, name); };
    if (std::none_of(kernels.begin(), kernels.end(), matches)) {
      throw Error(fmt::format("bytes or operations are declared for {:?}, which is no kernel. {}",
                              work.kernels, Nearest(work.kernels, kernels, "kernels")));
    }
    for (const auto& [key, figure] : measurements.figures) {
      if (key.kind != FigureKind::kKernelTime || !key.shape.empty() || !matches(key.subject))
        continue;
      const double launches_per_second = kMicrosecondsInASecond * figure.launches / figure.typical;
      Rate& rate = rates[key.subject];
      if (work.bytes > 0) rate.bytes_per_second = work.bytes * launches_per_second;
      if (work.operations > 0) rate.operations_per_second = work.operations * launches_per_second;
      if (trace.peak_bytes_per_second > 0)
        rate.share_of_peak = rate.bytes_per_second / trace.peak_bytes_per_second;
    }
  }
  return rates;
}

}  // namespace gpuexpect::detail
