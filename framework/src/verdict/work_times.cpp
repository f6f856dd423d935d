#include "verdict/work_times.h"

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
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
    for (const auto& [key, group] : groups_) {
      if (group.shape != nullptr && group.shape->launches == group.whole->launches)
        works_.erase(group.key_of_shape);
    }
    return std::move(works_);
  }

 private:
  // The operations that have one label and one launch shape. A timed pass has no call stacks, so
  // the nth of them is taken to come from where the followed pass's nth did.
  struct Group {
    WorkTimes* whole = nullptr;
    WorkTimes* shape = nullptr;
    FigureKey key_of_shape;
    const Pass* followed_in = nullptr;
    std::vector<WorkTimes*> sites;
    std::size_t seen = 0;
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
