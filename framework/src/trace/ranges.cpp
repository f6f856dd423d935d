#include "trace/ranges.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <tuple>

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
  RequireNoGap(pass, GapKind::kRanges);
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
  if (!spec.occurrence) return RangeScope(matching);
  if (*spec.occurrence >= matching.size()) {
    throw CannotJudge(fmt::format("NVTX range {:?} has no occurrence {}: they run from 0 to {}",
                                  spec.glob, *spec.occurrence, matching.size() - 1));
  }
  return RangeScope({matching[*spec.occurrence]});
}

}  // namespace

bool Matches(std::string_view glob, const Range& range) {
  return MatchesGlob(glob, range.name.str()) || MatchesGlob(glob, FullName(range));
}

RangeScope::RangeScope(const std::vector<const Range*>& ranges) {
  std::vector<Interval> found;
  found.reserve(ranges.size());
  for (const Range* range : ranges) {
    found.push_back({range->process_wide ? kAnyThread : range->thread, range->start, range->end});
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
}

Index RangeScope::OccurrenceOf(const Call& call) const {
  // The middle of the call is furthest from the edges of a range drawn tightly around it.
  const Nanos time = call.start + ((call.end - call.start) / 2);
  const Index on_any_thread = Covering(kAnyThread, time);
  return on_any_thread != kNone ? on_any_thread : Covering(call.thread, time);
}

Index RangeScope::Covering(std::uint64_t thread, Nanos time) const {
  const auto after = std::partition_point(ranges_.begin(), ranges_.end(), [&](const Interval& one) {
    return std::tie(one.thread, one.start) <= std::tie(thread, time);
  });
  const bool covered = after != ranges_.begin() && std::prev(after)->thread == thread &&
                       std::prev(after)->end >= time;
  return covered ? static_cast<Index>(after - ranges_.begin() - 1) : kNone;
}

RangeScope BalancedRanges(const Pass& pass, std::string_view glob) {
  const std::vector<const Range*> matching = Matching(pass, glob);
  const bool balanced = std::none_of(matching.begin(), matching.end(), [](const Range* range) {
    return Imbalance(*range).has_value();
  });
  return RangeScope(balanced ? matching : std::vector<const Range*>());
}

RangeFilter::RangeFilter(const Pass& pass, const std::vector<RangeSpec>& ranges) {
  for (const RangeSpec& spec : ranges) scopes_.push_back(CheckedScope(pass, spec));
}

bool RangeFilter::Admits(const Call& call) const {
  return !call.out_of_scope &&
         std::all_of(scopes_.begin(), scopes_.end(),
                     [&](const RangeScope& scope) { return scope.Contains(call); });
}

Trace Narrowed(Trace trace, const RangeSpec& range) {
  for (Pass& pass : trace.passes) {
    const RangeScope scope = CheckedScope(pass, range);
    std::set<Index> begun;
    for (Call& call : pass.calls) {
      const Index occurrence = scope.OccurrenceOf(call);
      call.out_of_scope |= occurrence == kNone;
      call.begins_scope |= !call.out_of_scope && begun.insert(occurrence).second;
    }
    pass.conditions.host_time = 0;  // It is the whole body's.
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
    text += range.occurrence ? fmt::format(".In({:?}, {})", range.glob, *range.occurrence)
                             : fmt::format(".In({:?})", range.glob);
  }
  return text;
}

}  // namespace gpuexpect::detail
