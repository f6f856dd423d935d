#include <gpuexpect/recording.h>

#include "api/recording_access.h"
#include "report/text/advice_text.h"
#include "report/text/schedule_text.h"
#include "trace/select.h"

namespace gpuexpect {
namespace {

// Returns `query(timeline, schedule)`.
template <typename Query>
auto AskSchedule(const Recording& recording, detail::CallSite site, const Query& query) {
  return Ask(recording, site, [&](const detail::Trace& trace) {
    const detail::Timeline timeline(trace);
    return query(timeline, detail::Schedule(timeline));
  });
}

}  // namespace

using detail::Index;
using detail::Timeline;

std::vector<CriticalStep> Recording::CriticalPath(Site site) const {
  return AskSchedule(*this, site, [](const Timeline& timeline, const detail::Schedule& schedule) {
    return ExplainCriticalPath(timeline.pass, schedule);
  });
}

std::vector<OperationSchedule> Recording::Schedule(const Selector& selector, Site site) const {
  return AskSchedule(*this, site, [&](const Timeline& timeline, const detail::Schedule& schedule) {
    return ExplainSchedule(timeline.pass, schedule,
                           SelectSome(timeline.graph.pass(), SpecOf(selector)));
  });
}

std::optional<Advice> Recording::WhyNoOverlap(const Selector& a, const Selector& b,
                                              Site site) const {
  return AskSchedule(*this, site, [&](const Timeline& timeline, const detail::Schedule& schedule) {
    const std::vector<Index> a_ops = SelectSome(timeline.graph.pass(), SpecOf(a));
    const std::vector<Index> b_ops = SelectSome(timeline.graph.pass(), SpecOf(b));
    RequireDisjoint(a_ops, SpecOf(a), b_ops, SpecOf(b));
    const auto lost = FindLostOverlap(timeline, schedule, a_ops, b_ops);
    return lost ? std::optional(ExplainLostOverlap(timeline.pass, *lost)) : std::nullopt;
  });
}

std::string detail::LostOverlapLines(const Recording& recording, const Selector& a,
                                     const Selector& b) {
  try {
    const std::optional<Advice> advice = recording.WhyNoOverlap(a, b);
    return advice ? "\n  " + advice->description : "";
  } catch (const CannotJudge&) {
    return "";  // The figure stands without its explanation.
  }
}

std::vector<Advice> Recording::Advise(Site site) const {
  return AskSchedule(*this, site, [](const Timeline& timeline, const detail::Schedule& schedule) {
    const detail::Pass& pass = timeline.pass;
    return ExplainInefficiencies(
        pass, FindInefficiencies(timeline, schedule, Select(pass, SpecOf(Copies())),
                                 Select(pass, SpecOf(Kernels()))));
  });
}

}  // namespace gpuexpect
