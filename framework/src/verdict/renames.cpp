#include "verdict/renames.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "verdict/run_counts.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

struct Unpaired {
  std::string name;
  // What it must share with its pair, the strongest first. An empty one matches nothing.
  std::array<std::string, 3> marks;
};

Unpaired UnpairedOf(const std::string& name, std::uint64_t count, const StoredKernels& kernels) {
  const StoredKernel kernel = ValueOrEmpty(kernels, name);
  return {name,
          {kernel.code, name.substr(0, name.find('<')),
           kernel.site.empty() ? "" : kernel.site + " " + std::to_string(count)}};
}

// An edge, a priority and the like have a kernel's name in theirs, between spaces.
std::string Renamed(const KernelRename& rename, const std::string& name) {
  const std::string before = " " + rename.before + " ";
  std::string text = " " + name + " ";
  for (std::size_t at = 0; (at = text.find(before, at)) != std::string::npos;
       at += rename.now.size())
    text.replace(++at, rename.before.size(), rename.now);
  return text.substr(1, text.size() - 2);
}

FigureKey Renamed(const KernelRename& rename, FigureKey key) {
  if (key.kind == FigureKind::kKernelTime && key.subject == rename.before) key.subject = rename.now;
  return key;
}

template <typename Table, typename Change>
void ChangeKeys(Table& table, const Change& change) {
  for (auto& [key, value] : std::exchange(table, {})) table.emplace(change(key), std::move(value));
}

}  // namespace

std::vector<KernelRename> PairKernels(const std::vector<StructureChange>& changes,
                                      const StoredKernels& before, const StoredKernels& now) {
  std::vector<Unpaired> went;
  std::vector<Unpaired> came;
  for (const StructureChange& change : changes) {
    const auto [section, name] = InItsOwnSection(change.key);
    if (section != Section::kKernels) continue;
    // A kernel that is only launched more often in some runs has neither come nor gone.
    if (change.key.first != section && before.count(name) == now.count(name)) continue;
    if (change.now == 0) went.push_back(UnpairedOf(name, change.baseline, before));
    if (change.baseline == 0) came.push_back(UnpairedOf(name, change.now, now));
  }
  std::vector<KernelRename> pairs;
  for (std::size_t mark = 0; mark < Unpaired().marks.size(); ++mark) {
    for (Unpaired& old : went) {
      const auto found = std::find_if(came.begin(), came.end(), [&](const Unpaired& one) {
        return !old.marks.at(mark).empty() && one.marks.at(mark) == old.marks.at(mark);
      });
      if (found == came.end()) continue;
      pairs.push_back({old.name, found->name, mark == 0});
      old.marks = found->marks = {};
    }
  }
  return pairs;
}

void Rename(const KernelRename& rename, Structure& structure) {
  ChangeKeys(structure, [&](StructureKey key) {
    if (key.first == Section::kKernels) {
      if (key.second == rename.before) key.second = rename.now;
    } else if (key.first >= Section::kEdges && key.first != Section::kAutotuned) {
      key.second = Renamed(rename, key.second);
    }
    return key;
  });
}

void Rename(const KernelRename& rename, StoredKernels& kernels) {
  ChangeKeys(kernels,
             [&](const std::string& name) { return name == rename.before ? rename.now : name; });
}

void Rename(const KernelRename& rename, Timing& timing) {
  Rename(rename, timing.measurements);
  ChangeKeys(timing.samples, [&](const FigureKey& key) { return Renamed(rename, key); });
}

void Rename(const KernelRename& rename, Measurements& measurements) {
  ChangeKeys(measurements.figures, [&](const FigureKey& key) { return Renamed(rename, key); });
  ChangeKeys(measurements.parts,
             [&](const PartKey& key) { return PartKey(key.first, Renamed(rename, key.second)); });
}

}  // namespace gpuexpect::detail
