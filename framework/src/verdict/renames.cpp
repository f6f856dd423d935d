#include "verdict/renames.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <set>
#include <tuple>
#include <utility>

#include "verdict/run_counts.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

struct Unpaired {
  std::string name;
  // What it must share with its pair, the strongest first. An empty one matches nothing.
  std::array<std::string, 3> marks;
  double time_us = 0;
  bool is_taken = false;
};

// Which marks two kernels share, and how near their times are. The greater is the likelier pair.
using Shared = std::array<bool, 3>;
using Likeness = std::pair<Shared, double>;

Likeness LikenessOf(const Unpaired& a, const Unpaired& b) {
  Shared shared{};
  for (std::size_t at = 0; at < shared.size(); ++at)
    shared.at(at) = !a.marks.at(at).empty() && a.marks.at(at) == b.marks.at(at);
  if (shared == Shared{} || a.time_us <= 0 || b.time_us <= 0) return {shared, 0};
  // In whole doublings, so that every process makes the same pairs.
  return {shared, -std::round(std::abs(std::log2(a.time_us / b.time_us)))};
}

Unpaired UnpairedOf(const std::string& name, std::uint64_t count, const StoredKernels& kernels,
                    const Measurements& times) {
  const StoredKernel kernel = ValueOrEmpty(kernels, name);
  return {name,
          {kernel.code, name.substr(0, name.find('<')),
           kernel.site.empty() ? "" : kernel.site + " " + std::to_string(count)},
          ValueOrEmpty(times.figures, {FigureKind::kKernelTime, name}).typical};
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
                                      const StoredKernels& before, const Measurements& times_before,
                                      const Snapshot& run) {
  const StoredKernels& now = run.kernels.kernels;
  std::vector<Unpaired> went;
  std::vector<Unpaired> came;
  for (const StructureChange& change : changes) {
    const auto [section, name] = InItsOwnSection(change.key);
    if (section != Section::kKernels) continue;
    // A kernel that is only launched more often in some runs has neither come nor gone.
    if (change.key.first != section && before.count(name) == now.count(name)) continue;
    if (change.now == 0) went.push_back(UnpairedOf(name, change.baseline, before, times_before));
    if (change.baseline == 0)
      came.push_back(UnpairedOf(name, change.now, now, run.timing.measurements));
  }
  std::vector<std::tuple<Likeness, Unpaired*, Unpaired*>> candidates;
  for (Unpaired& old : went) {
    for (Unpaired& one : came) {
      const Likeness likeness = LikenessOf(old, one);
      if (likeness.first != Shared{}) candidates.emplace_back(likeness, &old, &one);
    }
  }
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const auto& a, const auto& b) { return std::get<0>(a) > std::get<0>(b); });
  std::vector<KernelRename> pairs;
  for (const auto& [likeness, old, one] : candidates) {
    if (old->is_taken || one->is_taken) continue;
    old->is_taken = one->is_taken = true;
    pairs.push_back({old->name, one->name, likeness.first.front()});
  }
  return pairs;
}

bool FollowRenamedSites(const Snapshot& now, Structure& expected, StoredKernels& kernels,
                        Measurements& times) {
  using Sites = std::set<std::pair<double, std::string>>;  // The shortest first.
  const auto time_of = [](const Measurements& run, const std::string& site) {
    return ValueOrEmpty(run.figures, {FigureKind::kSiteTime, site}).typical;
  };
  std::set<std::string> known;
  Sites went;
  for (const auto& [name, kernel] : kernels) known.insert(kernel.site);
  for (const auto& [key, count] : expected) {
    if (key.first != Section::kAutotuned) continue;
    known.insert(key.second);
    if (now.sites.count(key.second) == 0) went.emplace(time_of(times, key.second), key.second);
  }
  const auto is_tuned_kernel = [&](const StructureKey& key) {
    return key.first == Section::kKernels && ValueOrEmpty(expected, key) == CountRange::Any();
  };
  Sites came;
  for (const auto& [name, site] : now.sites) {
    if (known.count(name) == 0 &&
        std::any_of(site.entries.begin(), site.entries.end(), is_tuned_kernel))
      came.emplace(time_of(now.timing.measurements, name), name);
  }
  // One that takes far less time may be another function that only shares a kernel with it.
  const auto may_be_one = [](const auto& old, const auto& one) {
    return kClearly * one.first >= old.first;
  };
  if (went.empty() || !std::equal(went.begin(), went.end(), came.begin(), came.end(), may_be_one))
    return false;
  for (auto old = went.begin(), one = came.begin(); old != went.end(); ++old, ++one) {
    expected.erase({Section::kAutotuned, old->second});
    expected[{Section::kAutotuned, one->second}] = CountRange::Any();
    if (auto figure = times.figures.extract({FigureKind::kSiteTime, old->second}))
      times.figures[{FigureKind::kSiteTime, one->second}] = figure.mapped();
    for (auto& [name, kernel] : kernels) {
      if (kernel.site == old->second) kernel.site = one->second;
    }
  }
  return true;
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
