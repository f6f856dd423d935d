#include "code/pairing.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <set>
#include <tuple>

#include "code/losses.h"
#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

using KernelList = std::vector<const CompiledKernel*>;
using Mark = std::string (*)(const CompiledKernel&);

// A lambda is named by its number in its function, which one more lambda in front of it changes.
std::string WithoutNumbers(std::string name) {
  if (Contains(name, "lambda") || Contains(name, "__nv_dl_tag"))
    name.erase(std::remove_if(name.begin(), name.end(),
                              [](unsigned char one) { return std::isdigit(one) != 0; }),
               name.end());
  return name;
}

// What two kernels must share to be a pair, the strongest first.
constexpr std::array<Mark, 7> kMarks{
    [](const CompiledKernel& one) {
      return one.name + one.parameters + one.architecture + FiguresText(one.figures);
    },
    [](const CompiledKernel& one) { return WithoutNumbers(one.name) + FiguresText(one.figures); },
    [](const CompiledKernel& one) { return one.name + one.parameters; },
    [](const CompiledKernel& one) { return one.name; },
    [](const CompiledKernel& one) { return TemplateNameOf(one) + FiguresText(one.figures); },
    &TemplateNameOf,
    [](const CompiledKernel& one) { return FiguresText(one.figures); }};

// How much of the shorter name is left if one piece is taken out of both.
std::ptrdiff_t SharedEnds(const std::string& a, const std::string& b) {
  const auto [in_a, in_b] = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
  const auto from_back = std::mismatch(a.rbegin(), std::make_reverse_iterator(in_a), b.rbegin(),
                                       std::make_reverse_iterator(in_b));
  return (in_a - a.begin()) + (from_back.first - a.rbegin());
}

// Lower for a likelier pair.
auto DistanceOf(const CompiledKernel& before, const CompiledKernel& now) {
  return std::tuple(
      before.architecture != now.architecture, -SharedEnds(before.name, now.name),
      LossesBetween(before.figures, now.figures, ComputeCapabilityIn(now.architecture)).size(),
      std::abs(std::int64_t{before.figures[CodeFigure::kInstructions]} -
               now.figures[CodeFigure::kInstructions]));
}

// Moves the likeliest pairs out of the two lists, until one is empty.
void TakePairs(KernelList& went, KernelList& came, std::vector<KernelPair>& pairs) {
  using Distance = decltype(DistanceOf(*went.front(), *came.front()));
  std::vector<std::tuple<Distance, std::uint32_t, std::uint32_t>> candidates;
  for (std::uint32_t old = 0; old < went.size(); ++old) {
    for (std::uint32_t one = 0; one < came.size(); ++one)
      candidates.emplace_back(DistanceOf(*went[old], *came[one]), old, one);
  }
  std::sort(candidates.begin(), candidates.end());
  for (const auto& [distance, old, one] : candidates) {
    if (went[old] != nullptr && came[one] != nullptr)
      pairs.push_back({std::exchange(went[old], nullptr), std::exchange(came[one], nullptr)});
  }
}

}  // namespace

std::string TemplateNameOf(const CompiledKernel& kernel) {
  return kernel.name.substr(0, kernel.name.find('<'));
}

std::vector<KernelPair> PairKernels(const CompiledCode& before, const CompiledCode& now) {
  using BothLists = std::array<KernelList, 2>;
  BothLists unpaired;
  for (const CompiledKernel& kernel : before.kernels) unpaired[0].push_back(&kernel);
  for (const CompiledKernel& kernel : now.kernels) unpaired[1].push_back(&kernel);
  std::vector<KernelPair> pairs;
  for (const Mark mark : kMarks) {
    std::map<std::pair<int, std::string>, BothLists> groups;
    for (const std::size_t side : {0U, 1U}) {
      for (const CompiledKernel* kernel : std::exchange(unpaired.at(side), {}))
        groups[{ComputeCapabilityIn(kernel->architecture), mark(*kernel)}].at(side).push_back(
            kernel);
    }
    for (auto& [key, group] : groups) {
      TakePairs(group[0], group[1], pairs);
      for (const std::size_t side : {0U, 1U}) {
        std::copy_if(group.at(side).begin(), group.at(side).end(),
                     std::back_inserter(unpaired.at(side)),
                     [](const CompiledKernel* kernel) { return kernel != nullptr; });
      }
    }
  }
  for (const CompiledKernel* kernel : unpaired[0]) pairs.push_back({kernel, nullptr});
  for (const CompiledKernel* kernel : unpaired[1]) pairs.push_back({nullptr, kernel});
  // Each build is sorted, so its addresses are too.
  std::sort(pairs.begin(), pairs.end(), [](const KernelPair& a, const KernelPair& b) {
    return std::less<>()(a.now, b.now) || (a.now == b.now && std::less<>()(a.before, b.before));
  });
  return pairs;
}

}  // namespace gpuexpect::detail
