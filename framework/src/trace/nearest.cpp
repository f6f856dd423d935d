#include "trace/nearest.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

std::size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string Nearest(std::string_view wanted, const std::set<std::string>& names,
                    std::string_view plural) {
  constexpr std::size_t kMostShown = 5;
  if (names.empty()) return fmt::format("The recording has no {}", plural);
  std::vector<std::pair<std::size_t, std::string>> ranked;
  ranked.reserve(names.size());
  for (const std::string& name : names) {
    ranked.emplace_back(std::min(EditDistance(wanted, name), EditDistance(wanted, BareName(name))),
                        name);
  }
  std::sort(ranked.begin(), ranked.end());
  std::string text = fmt::format("Nearest {}:", plural);
  for (std::size_t at = 0; at < std::min(kMostShown, ranked.size()); ++at) {
    text += fmt::format("{} {:?}", at == 0 ? "" : ",", ranked[at].second);
  }
  return text;
}

}  // namespace gpuexpect::detail
