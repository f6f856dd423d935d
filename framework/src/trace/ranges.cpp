#include "trace/ranges.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>

#include "support/spelling.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/nearest.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

std::string FullName(const Range& range) {
  return range.domain.str().empty() ? range.name.str()
                                    : range.domain.str() + ":" + range.name.str();
}

std::optional<std::string> Imbalance(const Range& range) {
  if (range.left_open)
    return fmt::format("NVTX range {:?} is opened and never closed", FullName(range));
  if (!range.never_opened) return std::nullopt;
  if (range.name.str().empty()) {
    return range.domain.str().empty()
               ? "an NVTX range is popped when none is open"
               : fmt::format("an NVTX range in domain {:?} is popped when none is open",
                             range.domain.str());
  }
  return fmt::format("NVTX range {:?} is closed by the body, which did not open it",
                     FullName(range));
}

std::vector<const Range*> Matching(const Pass& pass, std::string_view glob) {
  std::vector<const Range*> matching;
  for (const Range& range : pass.ranges) {
    if (Matches(glob, range)) matching.push_back(&range);
  }
  return matching;
}

RangeScope CheckedScope(const Pass& pass, const RangeSpec& spec) {
  RequireToAnswer(pass, Question::kRanges);
  const std::vector<const Range*> matching = Matching(pass, spec.glob);
  if (matching.empty()) {
    std::set<std::string> names;
    for (const Range& range : pass.ranges) names.insert(FullName(range));
    throw CannotJudge(fmt::format("no NVTX range matches {:?}. {}", spec.glob,
                                  Nearest(spec.glob, names, "NVTX ranges")));
  }
  for (const Range* range : matching) {
    if (const auto problem = Imbalance(*range)) {
      throw CannotJudge(*problem + ", so what belongs to it is not known");
    }
  }
  if (!spec.occurrence) return {pass, matching};
  if (*spec.occurrence >= matching.size()) {
    throw CannotJudge(fmt::format("NVTX range {:?} has no occurrence {}: they run from 0 to {}",
                                  spec.glob, *spec.occurrence, matching.size() - 1));
  }
  return {pass, {matching[*spec.occurrence]}};
}

// The middle of a call is furthest from the edges of a range drawn tightly around it.
Nanos MiddleOf(const Call& call) { return call.start + ((call.end - call.start) / 2); }

}  // namespace

ThreadRole RoleOf(const Pass& pass, std::uint32_t thread) {
  if (thread < pass.threads.size()) return pass.threads[thread].role;
  return thread == 0 ? ThreadRole::kMain : ThreadRole::kOther;
}

bool Matches(std::string_view glob, const Range& range) {
  return MatchesGlob(glob, range.name.str()) || MatchesGlob(glob, FullName(range));
}

RangeUnion::RangeUnion(const std::vector<const Range*>& ranges) {
  std::vector<Interval> found;
  found.reserve(ranges.size());
  for (const Range* range : ranges) {
    found.push_back({range->process_wide ? kEveryThread : range->thread, range->start, range->end});
  }
  std::sort(found.begin(), found.end(), [](const Interval& a, const Interval& b) {
    return std::tie(a.thread, a.start) < std::tie(b.thread, b.start);
  });
  for (const Interval& next : found) {
    if (!ranges_.empty() && ranges_.back().thread == next.thread &&
        ranges_.back().end > next.start) {
      ranges_.back().end = std::max(ranges_.back().end, next.end);
    } else {
      ranges_.push_back(next);
    }
  }
  for (Index at = 0; at < SizeOf(ranges_); ++at) latest_.emplace_back(ranges_[at].start, at);
  std::sort(latest_.begin(), latest_.end());
  for (std::size_t at = 1; at < latest_.size(); ++at) {
    if (ranges_[latest_[at - 1].second].end >= ranges_[latest_[at].second].end)
      latest_[at].second = latest_[at - 1].second;
  }
}

Index RangeUnion::On(std::uint32_t thread, Nanos time) const {
  const Index on_every_thread = Covering(kEveryThread, time);
  return on_every_thread != kNone ? on_every_thread : Covering(thread, time);
}

Index RangeUnion::OnAnyThread(Nanos time) const {
  const auto after = std::upper_bound(latest_.begin(), latest_.end(), std::pair(time, kNone));
  if (after == latest_.begin() || ranges_[std::prev(after)->second].end < time) return kNone;
  return std::prev(after)->second;
}

Index RangeUnion::Covering(std::uint64_t thread, Nanos time) const {
  const auto after = std::partition_point(ranges_.begin(), ranges_.end(), [&](const Interval& one) {
    return std::tie(one.thread, one.start) <= std::tie(thread, time);
  });
  const bool covered = after != ranges_.begin() && std::prev(after)->thread == thread &&
                       std::prev(after)->end >= time;
  return covered ? static_cast<Index>(after - ranges_.begin() - 1) : kNone;
}

RangeScope::RangeScope(const Pass& pass, const std::vector<const Range*>& ranges)
    : pass_(&pass), ranges_(ranges) {
  std::set<std::string_view> domains;
  std::set<std::uint32_t> owners;
  for (const Range* range : ranges) {
    domains.insert(range->domain.str());
    owners.insert(range->thread);
  }
  std::vector<const Range*> rivals;
  for (const Range& range : pass.ranges) {
    if (range.process_wide || domains.count(range.domain.str()) == 0) continue;
    with_own_ranges_.insert(range.thread);
    const ThreadRole role = RoleOf(pass, range.thread);
    if (owners.count(range.thread) == 0 && role != ThreadRole::kAutograd &&
        role != ThreadRole::kApart)
      rivals.push_back(&range);
  }
  rivals_ = RangeUnion(rivals);
}

bool RangeScope::Helps(std::uint32_t thread) const {
  const ThreadRole role = RoleOf(*pass_, thread);
  return role == ThreadRole::kAutograd ||
         (role == ThreadRole::kOther && with_own_ranges_.count(thread) == 0);
}

RangeScope::Place RangeScope::PlaceOf(const Call& call) const {
  const Nanos time = MiddleOf(call);
  if (const Index own = ranges_.On(call.thread, time); own != kNone) return {own};
  const Index helped = Helps(call.thread) ? ranges_.OnAnyThread(time) : kNone;
  if (helped == kNone) return {};
  // A thread that loads data does not run backward passes, whatever ranges it opens.
  const bool is_autograd = RoleOf(*pass_, call.thread) == ThreadRole::kAutograd;
  if (is_autograd || rivals_.OnAnyThread(time) == kNone) return {helped, true};
  if (FactsOf(call).OnlyReads()) return {};
  throw CannotJudge(fmt::format(
      "{} is called on a thread with no NVTX range of its own while two other threads have ranges "
      "open, so it is not known which it works for. Open a range on that thread",
      call.name.str()));
}

bool RangeScope::ContainsHostCode(const Stall& stall) const {
  // The call before it says nothing sure about the thread, since any thread may have made it.
  return ranges_.OnAnyThread(stall.released) != kNone;
}

bool RangeScope::CertainlyContains(const Call& call) const {
  const Nanos time = MiddleOf(call);
  return ranges_.On(call.thread, time) != kNone ||
         (RoleOf(*pass_, call.thread) == ThreadRole::kAutograd &&
          ranges_.OnAnyThread(time) != kNone);
}

RangeScope BalancedRanges(const Pass& pass, std::string_view glob) {
  const std::vector<const Range*> matching = Matching(pass, glob);
  const bool balanced = std::none_of(matching.begin(), matching.end(), [](const Range* range) {
    return Imbalance(*range).has_value();
  });
  const bool usable = balanced && !WhyMissing(pass, Evidence::kRanges);
  return {pass, usable ? matching : std::vector<const Range*>()};
}

RangeFilter::RangeFilter(const Pass& pass, const std::vector<RangeSpec>& ranges) {
  for (const RangeSpec& spec : ranges) scopes_.push_back(CheckedScope(pass, spec));
}

bool RangeFilter::Admits(const Call& call) const {
  return !call.out_of_scope &&
         std::all_of(scopes_.begin(), scopes_.end(), [&](const RangeScope& scope) {
           return scope.PlaceOf(call).occurrence != kNone;
         });
}

Trace Narrowed(Trace trace, const RangeSpec& range) {
  for (Pass& pass : trace.passes) {
    const RangeScope scope = CheckedScope(pass, range);
    std::set<Index> begun;
    for (Call& call : pass.calls) {
      if (call.out_of_scope) continue;
      const auto [occurrence, as_helper] = scope.PlaceOf(call);
      call.out_of_scope = occurrence == kNone;
      call.helps_scope |= as_helper;
      call.begins_scope |= !call.out_of_scope && begun.insert(occurrence).second;
    }
    for (Stall& stall : pass.stalls)
      stall.out_of_scope |= stall.place == StallPlace::kAfterCall && !scope.ContainsHostCode(stall);
    // These are the whole body's, as are the page faults.
    pass.conditions.host_time = pass.conditions.run_time = 0;
    pass.collected.Remove(Evidence::kPaging);
  }
  return trace;
}

std::vector<Occurrence> OccurrencesOf(const Pass& pass, const std::string& glob) {
  const RangeScope scope = CheckedScope(pass, {glob, std::nullopt});
  std::vector<Occurrence> occurrences;
  std::map<Index, std::size_t> positions;
  for (Index call = 0; call < SizeOf(pass.calls); ++call) {
    if (pass.calls[call].out_of_scope) continue;
    const Index number = scope.PlaceOf(pass.calls[call]).occurrence;
    if (number == kNone) continue;
    const auto [position, added] = positions.try_emplace(number, occurrences.size());
    const auto [start, end] = scope.ranges().TimesOf(number);
    if (added) occurrences.push_back({start, end, {}});
    occurrences[position->second].calls.push_back(call);
  }
  return occurrences;
}

Trace WithoutHelpers(Trace trace) {
  for (Pass& pass : trace.passes) {
    for (Call& call : pass.calls) call.out_of_scope |= std::exchange(call.helps_scope, false);
  }
  return trace;
}

std::vector<std::string> UnbalancedRanges(const Pass& pass) {
  std::vector<std::string> problems;
  for (const Range& range : pass.ranges) {
    const std::optional<std::string> problem = Imbalance(range);
    if (problem && std::count(problems.begin(), problems.end(), *problem) == 0)
      problems.push_back(*problem);
  }
  return problems;
}

std::string Describe(const std::vector<RangeSpec>& ranges) {
  std::string text;
  for (const RangeSpec& range : ranges) {
    text += range.occurrence
                ? fmt::format(".{}({:?}, {})", Spelt("In", "inside"), range.glob, *range.occurrence)
                : fmt::format(".{}({:?})", Spelt("In", "inside"), range.glob);
  }
  return text;
}

}  // namespace gpuexpect::detail
