#include "record/periods.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "analysis/timing/statistics.h"
#include "analysis/waits/polls.h"

namespace gpuexpect::detail {

std::size_t RunsToMeetAgain(const std::vector<std::size_t>& positions) {
  std::size_t runs = kRunsThatCount;
  for (std::size_t at = 1; at < positions.size(); ++at)
    runs = std::max(runs, positions[at] - positions[at - 1]);
  return runs;
}

std::optional<std::size_t> RunsToMeetEveryDifference(const std::vector<const Pass*>& runs) {
  std::unordered_map<std::string_view, std::vector<double>> counts;  // By name, and then by run.
  for (std::size_t at = 0; at < runs.size(); ++at) {
    const auto count = [&](const Name& name) {
      ++counts.try_emplace(name.str(), runs.size()).first->second[at];
    };
    for (const Call& call : runs[at]->calls) {
      if (!OnlyLooks(call)) count(call.name);
    }
    for (const Op& op : runs[at]->ops) count(op.name);
  }
  std::optional<std::size_t> most;
  for (const auto& [name, in_each] : counts) {
    const double usual = Median(in_each);
    std::vector<std::size_t> unusual;
    for (std::size_t at = 0; at < in_each.size(); ++at) {
      if (in_each[at] != usual) unusual.push_back(at);
    }
    if (!unusual.empty()) most = std::max(most.value_or(0), RunsToMeetAgain(unusual));
  }
  return most;
}

}  // namespace gpuexpect::detail
