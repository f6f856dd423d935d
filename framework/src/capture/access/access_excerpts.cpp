// The methods of AccessLog that turn what it has into a pass.
#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "capture/access/access_log.h"
#include "capture/state/device_code.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

// Reading a line takes long, and most launches repeat.
class DeviceLines {
 public:
  void AddTo(Access& access, const PatchedKernel& kernel, shadow::Site site) {
    const auto offset = static_cast<std::uint32_t>(site - shadow::kSiteMark - kernel.code.begin);
    if (site == shadow::kNoSite || offset >= kernel.code.end - kernel.code.begin) return;
    const auto [entry, added] = lines_.try_emplace({&kernel, offset});
    if (added) {
      const CodePlace place = LineInCubin(kernel.module->cubin, kernel.symbol, offset);
      entry->second = {Name(place.file), place.line};
    }
    std::tie(access.file, access.line) = entry->second;
  }

 private:
  std::map<std::pair<const PatchedKernel*, std::uint32_t>, std::pair<Name, int>> lines_;
};

bool IsTouch(const std::vector<Access>& accesses) {
  return accesses.size() == 1 && IsThreadsTouch(accesses.front());
}

}  // namespace

struct AccessLog::Excerpt {
  HeldRun run;
  CallLog::Stacks stacks;
  std::vector<LoggedWork> works;
};

HeldRun AccessLog::SoFar() {
  std::unique_lock lock(mutex_);
  Excerpt whole{run_, calls_.stacks(), {works_.begin(), works_.end()}};
  lock.unlock();
  return Assemble(std::move(whole));
}

HeldRun AccessLog::TakeStretch(NewGaps new_gaps) {
  std::unique_lock lock(mutex_);
  Excerpt stretch = CutStretch();
  BeginStretch(new_gaps);
  lock.unlock();
  return Assemble(std::move(stretch));
}

// Of earlier stretches it has the calls that allocated blocks, and the touches that go on.
AccessLog::Excerpt AccessLog::CutStretch() {
  Excerpt stretch;
  stretch.works = lasting_touches_;
  stretch.works.insert(stretch.works.end(),
                       works_.begin() + static_cast<std::ptrdiff_t>(first_work_), works_.end());
  std::vector<Index> chosen(run_.pass.calls.size() - first_call_);
  std::iota(chosen.begin(), chosen.end(), first_call_);
  for (const LoggedWork& work : stretch.works) chosen.push_back(work.call);
  for (const Block& block : run_.pass.blocks) {
    if (block.call != kNone) chosen.push_back(block.call);
  }
  std::sort(chosen.begin(), chosen.end());
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  const auto renumber = [&](Index& call) {
    if (call == kNone) return;
    call =
        static_cast<Index>(std::lower_bound(chosen.begin(), chosen.end(), call) - chosen.begin());
  };

  std::vector<Call> calls = std::exchange(run_.pass.calls, {});
  Pass& pass = stretch.run.pass = run_.pass;
  for (const Index call : chosen) {
    pass.calls.push_back(calls[call]);
    stretch.run.sites.push_back(run_.sites[call]);
  }
  run_.pass.calls = std::move(calls);
  for (Block& block : pass.blocks) {
    renumber(block.call);
    renumber(block.since);
  }
  for (LoggedWork& work : stretch.works) renumber(work.call);
  stretch.stacks = calls_.stacks();
  return stretch;
}

void AccessLog::BeginStretch(NewGaps new_gaps) {
  const std::vector<Call>& calls = run_.pass.calls;
  for (; first_work_ < works_.size(); ++first_work_) {
    LoggedWork& work = works_[first_work_];
    if (IsTouch(work.accesses)) lasting_touches_.push_back(work);
    work = {work.call, work.node, std::nullopt, nullptr, {}, {}};
  }
  std::map<std::uint32_t, Index> last_tell;  // By thread. It ends that thread's touches.
  for (; first_call_ < SizeOf(calls); ++first_call_) {
    if (calls[first_call_].action == Action::kTellThread)
      last_tell[calls[first_call_].thread] = first_call_;
  }
  const auto has_ended = [&](const LoggedWork& touch) {
    return last_tell[calls[touch.call].thread] > touch.call;
  };
  lasting_touches_.erase(
      std::remove_if(lasting_touches_.begin(), lasting_touches_.end(), has_ended),
      lasting_touches_.end());

  std::set<SiteKey> sites;
  for (const LoggedWork& touch : lasting_touches_) sites.insert(run_.sites[touch.call]);
  for (const Block& block : run_.pass.blocks) {
    if (block.call != kNone) sites.insert(run_.sites[block.call]);
  }
  calls_.KeepOnlyStacksOf(sites);
  sets_.clear();
  runs_ = 0;

  std::vector<Gap>& gaps = run_.pass.gaps;
  if (new_gaps == NewGaps::kAreForgotten) gaps.resize(earlier_gaps_);
  const auto passes = [&](const Gap& gap) { return gaps_of_one_use_.count(gap.reason) != 0; };
  gaps.erase(std::remove_if(gaps.begin(), gaps.end(), passes), gaps.end());
  earlier_gaps_ = gaps.size();
}

HeldRun AccessLog::Assemble(Excerpt excerpt) {
  auto& [run, stacks, works] = excerpt;
  stacks.AddTo(run);
  if (const auto reason = host_watch_ != nullptr ? host_watch_->WhyIncomplete() : std::nullopt)
    detail::AddGap(run.pass, Evidence::kAllWork, *reason);
  std::stable_sort(works.begin(), works.end(), [](const LoggedWork& a, const LoggedWork& b) {
    return std::tie(a.call, a.node) < std::tie(b.call, b.node);
  });
  Pass& pass = run.pass;
  DeviceLines lines;
  for (LoggedWork& work : works) {
    const Call& call = pass.calls[work.call];
    if (!call.TookEffect()) continue;
    if (work.awaited) Append(work, {AnyBytes(Unseen::kUnfinished)});
    if (work.op) {
      Op& op = pass.ops.emplace_back(std::move(*work.op));
      std::tie(op.call, op.stream, op.node) = std::tie(work.call, call.stream, work.node);
      op.start = op.end = call.start;
    }
    const bool is_placed = call.action != Action::kGraphLaunch || work.node != kNone;
    for (std::size_t at = 0; at < work.accesses.size(); ++at) {
      Access& access = pass.accesses.emplace_back(std::move(work.accesses[at]));
      access.call = work.call;
      (work.op ? access.op : access.node) = work.op ? SizeOf(pass.ops) - 1 : work.node;
      if (!is_placed) access.unseen = Unseen::kGraphNode;
      if (work.kernel) lines.AddTo(access, *work.kernel, work.sites[at]);
    }
  }
  return std::move(run);
}

}  // namespace gpuexpect::detail
