#include <fmt/format.h>
#include <gpuexpect/recording.h>

#include "analysis/order/order.h"
#include "api/recording_access.h"
#include "report/text/order_text.h"
#include "trace/evidence.h"
#include "trace/select.h"

namespace gpuexpect {
namespace detail {
namespace {

const Pass& PassForBoth(const Trace& trace, Question question, const Selector& first,
                        const Selector& second) {
  const Pass& pass = HeldPass(trace, question, SpecOf(first).kind);
  RequireToAnswer(pass, question, SpecOf(second).kind);
  return pass;
}

struct Sides {
  Sides(const Trace& trace, Question question, const Selector& first, const Selector& second)
      : graph(PassForBoth(trace, question, first, second)),
        a(SelectSome(graph.pass(), SpecOf(first))),
        b(SelectSome(graph.pass(), SpecOf(second))) {}

  // `example` is any pair that was asked about.
  [[nodiscard]] Verdict Ordered(std::optional<OpPair> unordered, OpPair example) const {
    if (unordered) {
      RequireToRuleOut(graph.pass(), Question::kHappensBefore);
      return {false, UnorderedText(graph, *unordered)};
    }
    const std::optional<OrderPath> path = FindPath(graph, example);
    return {true, path ? PathText(graph.pass(), *path) : "they are ordered"};
  }

  OrderGraph graph;
  std::vector<Index> a;
  std::vector<Index> b;
};

Verdict StaysOn(const Recording& recording, const Selector& stream, CallSite site) {
  return Ask(recording, site, [&](const Trace& trace) -> Verdict {
    const Pass& pass = HeldPass(trace, Question::kForkAndJoin);
    if (const std::optional<StrayWork> escape = FindEscape(pass, SpecOf(stream)))
      return {false, EscapeText(pass, *escape)};
    return {true, "all work forks from that stream and joins it"};
  });
}

std::vector<OpPair> PairUp(const Sides& sides, int offset) {
  if (sides.a.size() != sides.b.size()) {
    throw CannotJudge(fmt::format("the sides have {} and {} operations, so they cannot be paired",
                                  sides.a.size(), sides.b.size()));
  }
  std::vector<OpPair> pairs;
  const auto count = static_cast<std::int64_t>(sides.a.size());
  for (std::int64_t at = std::max<std::int64_t>(0, -std::int64_t{offset});
       at < count && at + offset < count; ++at) {
    pairs.push_back(
        {sides.a[static_cast<std::size_t>(at)], sides.b[static_cast<std::size_t>(at + offset)]});
    if (pairs.back().a == pairs.back().b) throw CannotJudge("an operation is paired with itself");
  }
  if (pairs.empty()) {
    throw CannotJudge(
        fmt::format("an offset of {} leaves no pair among {} operations", offset, count));
  }
  return pairs;
}

}  // namespace
}  // namespace detail

using detail::Question;
using detail::Sides;
using detail::Trace;

Verdict Recording::HappensBefore(const Selector& a, const Selector& b, Site site) const {
  return Ask(*this, site, [&](const Trace& trace) {
    const Sides sides(trace, Question::kHappensBefore, a, b);
    RequireDisjoint(sides.a, SpecOf(a), sides.b, SpecOf(b));
    return sides.Ordered(FindUnordered(sides.graph, sides.a, sides.b),
                         {sides.a.back(), sides.b.front()});
  });
}

Verdict Recording::HappensBeforePairwise(const Selector& a, const Selector& b, int offset,
                                         Site site) const {
  return Ask(*this, site, [&](const Trace& trace) {
    const Sides sides(trace, Question::kHappensBefore, a, b);
    const std::vector<detail::OpPair> pairs = PairUp(sides, offset);
    return sides.Ordered(FindUnordered(sides.graph, pairs), pairs.front());
  });
}

Verdict Recording::ForksFromAndJoins(CUstream_st* stream, std::uint64_t stream_zero,
                                     Site site) const {
  return detail::StaysOn(*this, gpuexpect::Operations().On(stream, stream_zero), site);
}

Verdict Recording::ForksFromAndJoins(const std::string& stream_name, Site site) const {
  return detail::StaysOn(*this, gpuexpect::Operations().On(stream_name), site);
}

Verdict Recording::Independent(const Selector& a, const Selector& b, Site site) const {
  return Ask(*this, site, [&](const Trace& trace) -> Verdict {
    const Sides sides(trace, Question::kIndependent, a, b);
    RequireDisjoint(sides.a, SpecOf(a), sides.b, SpecOf(b));
    if (const auto dependence = FindDependence(sides.graph, sides.a, sides.b)) {
      return {false, DependenceText(sides.graph.pass(), *dependence)};
    }
    RequireToRuleOut(sides.graph.pass(), Question::kIndependent);
    return {true, "nothing orders them, and the host does not wait between them"};
  });
}

}  // namespace gpuexpect
