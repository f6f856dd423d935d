#include "verdict/work_times.h"

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/blame.h"
#include "verdict/op_labels.h"

namespace gpuexpect::detail {
namespace {

class WorkTimer {
 public:
  explicit WorkTimer(std::size_t passes) : passes_(passes) {}

  // Of the work that no earlier followed pass has.
  void AddOrigins(const Pass& followed) {
    for (const Op& op : followed.ops) {
      if (!followed.InScope(op)) continue;
      Group& group = GroupOf(op);
      if (group.sites.empty()) group.followed_in = &followed;
      if (group.followed_in != &followed) continue;
      const Call& call = OriginOf(followed, op);
      WorkTimes& site = Entry({FigureKind::kSiteTime, label_.SiteOf(call)});
      group.sites.push_back(&site);
      for (WorkTimes* work : {group.whole, group.shape, &site}) {
        if (work != nullptr) AddOrigin(work->origins, call);
      }
    }
  }

  void Add(const Pass& pass, std::size_t number) {
    for (auto& [key, group] : groups_) group.seen = 0;
    for (const bool on_the_link : {false, true}) {
      std::vector<Index> ops;
      for (Index op = 0; op < SizeOf(pass.ops); ++op) {
        if (pass.InScope(pass.ops[op]) && pass.ops[op].CrossesTheLink() == on_the_link)
          ops.push_back(op);
      }
      const std::vector<Nanos> crowded = TimesAlongsideAnother(pass, ops);
      for (std::size_t at = 0; at < ops.size(); ++at) Add(pass.ops[ops[at]], crowded[at], number);
    }
  }

  std::map<FigureKey, WorkTimes> Take() && {
    for (auto& [key, group] : groups_) {
      if (group.shape == nullptr) continue;
      AddShortestLaunches(group);
      if (group.shape->launches == group.whole->launches) works_.erase(group.key_of_shape);
    }
    return std::move(works_);
  }

 private:
  using TimeAndCrowdedTime = std::pair<double, double>;

  // The operations that have one label and one launch shape. A timed pass has no call stacks, so
  // the nth of them is taken to come from where the followed pass's nth did.
  struct Group {
    WorkTimes* whole = nullptr;
    WorkTimes* shape = nullptr;
    FigureKey key_of_shape;
    const Pass* followed_in = nullptr;
    std::vector<WorkTimes*> sites;
    std::size_t seen = 0;
    std::vector<std::vector<TimeAndCrowdedTime>> launches;  // By pass.
  };
  using Size = std::array<std::uint32_t, 3>;

  WorkTimes& Entry(const FigureKey& key) {
    const Samples zeros(passes_);
    return works_.try_emplace(key, WorkTimes{zeros, zeros, zeros, {}}).first->second;
  }

  Group& GroupOf(const Op& op) {
    const auto [entry, added] = groups_.try_emplace({op.shape.grid, op.shape.block, label_(op)});
    Group& group = entry->second;
    if (!added) return group;
    const auto& label = std::get<std::string>(entry->first);
    const bool is_kernel = op.kind == OperationKind::kKernel;
    group.whole = &Entry({is_kernel ? FigureKind::kKernelTime : FigureKind::kTransferTime, label});
    if (is_kernel) {
      group.key_of_shape = {FigureKind::kKernelTime, label, ShapeName(op.shape)};
      group.shape = &Entry(group.key_of_shape);
      group.launches.resize(passes_);
    }
    return group;
  }

  void Add(const Op& op, Nanos crowded, std::size_t number) {
    Group& group = GroupOf(op);
    WorkTimes* site = group.sites.empty() || op.CrossesTheLink()
                          ? nullptr
                          : group.sites[std::min(group.seen++, group.sites.size() - 1)];
    for (WorkTimes* work : {group.whole, group.shape, site}) {
      if (work == nullptr) continue;
      work->times[number] += static_cast<double>(op.end - op.start);
      work->crowded_times[number] += static_cast<double>(crowded);
      ++work->launches[number];
    }
    if (group.shape != nullptr) group.launches[number].emplace_back(op.end - op.start, crowded);
  }

  // Arguments can give launches of one shape very different amounts of work. Wherever one takes
  // clearly longer than the next shorter, all those below it get a figure together.
  void AddShortestLaunches(Group& group) {
    const std::size_t count = passes_ > 0 ? group.launches.front().size() : 0;
    for (std::vector<TimeAndCrowdedTime>& launches : group.launches) {
      if (launches.size() != count) return;
      std::sort(launches.begin(), launches.end());
    }
    for (std::size_t shorter = 1; shorter < count; ++shorter) {
      const auto has_a_gap = [&](const std::vector<TimeAndCrowdedTime>& launches) {
        return launches[shorter].first >= kClearly * launches[shorter - 1].first;
      };
      const auto with_a_gap =
          std::count_if(group.launches.begin(), group.launches.end(), has_a_gap);
      if (2 * static_cast<std::size_t>(with_a_gap) <= passes_) continue;
      FigureKey key = group.key_of_shape;
      key.shape += shorter == 1 ? " in its shortest launch"
                                : " in its " + std::to_string(shorter) + " shortest launches";
      WorkTimes& work = Entry(key);
      work.origins = group.shape->origins;
      work.launches.assign(passes_, static_cast<double>(shorter));
      for (std::size_t pass = 0; pass < passes_; ++pass) {
        for (std::size_t at = 0; at < shorter; ++at) {
          work.times[pass] += group.launches[pass][at].first;
          work.crowded_times[pass] += group.launches[pass][at].second;
        }
      }
    }
  }

  std::size_t passes_;
  OpLabels label_;
  std::map<std::tuple<Size, Size, std::string>, Group> groups_;
  std::map<FigureKey, WorkTimes> works_;
};

}  // namespace

std::map<FigureKey, WorkTimes> TimesOfWork(const Passes& passes, const Passes& followed) {
  WorkTimer timer(passes.size());
  for (const Pass* pass : followed) timer.AddOrigins(*pass);
  for (std::size_t at = 0; at < passes.size(); ++at) timer.Add(*passes[at], at);
  return std::move(timer).Take();
}

}  // namespace gpuexpect::detail
