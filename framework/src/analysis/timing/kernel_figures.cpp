#include "analysis/timing/kernel_figures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/timing/statistics.h"
#include "support/spelling.h"
#include "trace/evidence.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// The occupancy is weighted by how long each launch was active.
void Add(const LaunchCounters& launch, LaunchCounters& sum) {
  for (const auto count : kLaunchCounts) sum.*count += launch.*count;
  sum.missing |= launch.missing;
  const double weight = static_cast<double>(launch.active_cycles) /
                        std::max(1.0, static_cast<double>(sum.active_cycles));
  sum.achieved_occupancy += weight * (launch.achieved_occupancy - sum.achieved_occupancy);
}

double CounterOf(const LaunchCounters& counters, KernelFigure figure) {
  switch (figure) {
    case KernelFigure::kInstructions:
      return static_cast<double>(counters.instructions);
    case KernelFigure::kDramBytes:
      return static_cast<double>(counters.dram_bytes);
    case KernelFigure::kL2Bytes:
      return static_cast<double>(counters.l2_bytes);
    case KernelFigure::kSectorsPerRequest:
      return static_cast<double>(counters.load_sectors) /
             std::max(1.0, static_cast<double>(counters.load_requests));
    case KernelFigure::kBankConflicts:
      return static_cast<double>(counters.bank_conflicts);
    default:
      return counters.achieved_occupancy;
  }
}

}  // namespace

std::string ShapeName(const LaunchShape& shape) {
  const auto size = [](const std::array<std::uint32_t, 3>& axes) {
    if (axes[2] != 1) return fmt::format("({})", fmt::join(axes, ", "));
    return axes[1] != 1 ? fmt::format("({}, {})", axes[0], axes[1]) : std::to_string(axes[0]);
  };
  return fmt::format("<<<{}, {}>>>", size(shape.grid), size(shape.block));
}

std::optional<double> ResourceOf(const Op& op, KernelFigure figure) {
  const KernelResources& has = op.resources;
  const auto when = [](bool known, double value) {
    return known ? std::optional(value) : std::nullopt;
  };
  switch (figure) {
    case KernelFigure::kRegisters:
      return when(has.registers_per_thread > 0, has.registers_per_thread);
    case KernelFigure::kLocalBytes:
      return when(op.local_bytes_known, has.local_bytes_per_thread);
    case KernelFigure::kSharedBytes:
      return when(has.registers_per_thread > 0,
                  static_cast<double>(has.static_shared_bytes) + has.dynamic_shared_bytes);
    case KernelFigure::kTheoreticalOccupancy:
      return when(has.theoretical_occupancy > 0, has.theoretical_occupancy);
    default:
      return std::nullopt;
  }
}

std::vector<LaunchCounters> CountersByRun(const Pass& pass, const std::vector<Index>& ops) {
  std::map<Index, std::pair<std::size_t, LaunchCounters>> runs;  // With their number of launches.
  for (const LaunchCounters& launch : pass.counters) {
    if (!std::binary_search(ops.begin(), ops.end(), launch.op)) continue;
    ++runs[launch.run].first;
    Add(launch, runs[launch.run].second);
  }
  std::vector<LaunchCounters> whole;
  for (const auto& [number, run] : runs) {
    if (run.first == ops.size()) whole.push_back(run.second);
  }
  return whole;
}

std::vector<LaunchCounters> RequireCounters(const Pass& pass, const std::vector<Index>& ops) {
  if (!pass.counted)
    throw CannotJudge(std::string("the recording has no counters. Record it with ") +
                      CountersOption());
  std::vector<LaunchCounters> runs = CountersByRun(pass, ops);
  if (!runs.empty()) return runs;
  for (const Index op : ops) {
    if (pass.calls[pass.ops[op].call].action != Action::kGraphLaunch) continue;
    throw CannotJudge(
        fmt::format("{} runs in a graph, whose kernels CUPTI cannot count. Launch it directly",
                    QualifiedName(pass.ops[op].name.str())));
  }
  RequireToAnswer(pass, Question::kCounters);
  throw CannotJudge("CUPTI gave no counters for some of the launches");
}

bool HasCounter(const std::vector<LaunchCounters>& runs, KernelFigure figure) {
  LaunchCounters lacking;  // One for each count that is missing.
  const std::uint32_t missing = runs.front().missing;
  for (std::size_t at = 0; at < kLaunchCounts.size(); ++at)
    lacking.*kLaunchCounts.at(at) = (missing >> at) & 1U;
  if (figure == KernelFigure::kAchievedOccupancy)
    return (missing >> kLaunchCounts.size()) == 0 && lacking.active_cycles == 0;
  if (figure == KernelFigure::kSectorsPerRequest && lacking.load_requests != 0) return false;
  return CounterOf(lacking, figure) == 0;
}

KernelValue CounterOver(const std::vector<LaunchCounters>& runs, KernelFigure figure) {
  std::vector<double> values;
  values.reserve(runs.size());
  for (const LaunchCounters& run : runs) values.push_back(CounterOf(run, figure));
  const auto [lowest, highest] = std::minmax_element(values.begin(), values.end());
  const bool is_count = !IsRatio(figure) && figure != KernelFigure::kSectorsPerRequest;
  return {is_count ? std::round(Median(values)) : Median(values), *highest - *lowest};
}

}  // namespace gpuexpect::detail
