#include "report/text/order_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/order/missing_link.h"
#include "report/text/phrases.h"
#include "report/text/wait_text.h"

namespace gpuexpect::detail {
namespace {

std::string_view EdgePhrase(EdgeKind edge) {
  switch (edge) {
    case EdgeKind::kEvent:
      return "through the event";
    case EdgeKind::kLegacy:
      return "through the legacy stream's implicit order";
    case EdgeKind::kGraph:
      return "through the graph";
    case EdgeKind::kHostWait:
      return "the host waits for that";
    case EdgeKind::kHostOrder:
      return "later on that thread";
    default:
      return "later on that stream";
  }
}

std::string StepPhrase(const Pass& pass, const PathStep& step) {
  const Call& call = pass.calls[step.call];
  if (step.edge == EdgeKind::kHostWait || !Enqueues(call.action)) return CallPhrase(call);
  if (step.op != kNone) return OpPhrase(pass, step.op);
  return CallOnStreamPhrase(pass, call);
}

std::string PathLines(const Pass& pass, const OrderPath& path) {
  std::string text = "\n    " + OpPhrase(pass, path.pair.a);
  for (std::size_t at = 1; at < path.steps.size(); ++at) {
    const PathStep& step = path.steps[at];
    text += fmt::format("\n    -> {}: {}", EdgePhrase(step.edge), StepPhrase(pass, step));
  }
  return text;
}

std::string PathFix(const OrderPath& path) {
  const auto has = [&](EdgeKind edge) {
    return std::any_of(path.steps.begin(), path.steps.end(),
                       [&](const PathStep& step) { return step.edge == edge; });
  };
  if (has(EdgeKind::kHostWait)) return "Submit both before the host waits.";
  if (has(EdgeKind::kLegacy)) {
    return "Pass a stream to the work on the legacy stream, or create the streams with "
           "cudaStreamNonBlocking.";
  }
  if (has(EdgeKind::kEvent)) return "If that order is not needed, record the event earlier.";
  if (has(EdgeKind::kGraph))
    return "If that order is not needed, put them on separate branches of one graph.";
  return "Put them on different streams.";
}

}  // namespace

std::string LinkText(const Pass& pass, const MissingLink& link, Index first_stream,
                     Index second_stream) {
  using Kind = MissingLink::Kind;
  const auto call = [&](Index index) { return CallPhrase(pass.calls[index]); };
  const std::string a_stream = StreamPhrase(pass, first_stream);
  const std::string b_stream = StreamPhrase(pass, second_stream);
  switch (link.kind) {
    case Kind::kReversed:
      return "They are ordered the other way round.";
    case Kind::kSubmittedLater:
      return "The first is submitted after the second, so nothing can make the second wait for it.";
    case Kind::kWaitBeforeRecord:
      return fmt::format(
          "The wait came before the record: {}\nruns before {}.\nA wait sees only earlier records, "
          "so record first.",
          call(link.wait), call(link.record));
    case Kind::kRecordReplaced:
      return fmt::format(
          "The record was replaced: after {},\n{} records the same event on {},\nand {} sees only "
          "that. Use one event for each stream.",
          call(link.record), call(link.replacement),
          StreamPhrase(pass, pass.calls[link.replacement].stream), call(link.wait));
    case Kind::kRecordTooEarly:
      return fmt::format(
          "The event was recorded too early: {}\ncomes before the first. Record it afterwards.",
          call(link.record));
    case Kind::kWaitTooLate:
      return fmt::format("The wait came too late: {}\ncomes after the second. Move it up.",
                         call(link.wait));
    case Kind::kNobodyWaits:
      return fmt::format(
          "{} marks the first, but {} never waits for that event.\nAdd a cudaStreamWaitEvent "
          "before "
          "the second.",
          call(link.record), b_stream);
    case Kind::kStagedCopy:
      return fmt::format(
          "A plain copy from pageable memory can return before the data has arrived, at any size.\n"
          "Use cudaMemcpyAsync on {}.",
          b_stream);
    case Kind::kNoGraphEdge:
      return "They are in one graph, and no path of edges makes the second wait for the first to "
             "end.";
    case Kind::kNoAttempt:
      break;
  }
  return fmt::format(
      "Nothing links the two. Record an event on {} after the first,\nand make {} wait for it "
      "before "
      "the second.",
      a_stream, b_stream);
}

std::string PairLines(const Pass& pass, OpPair pair) {
  return fmt::format("\n    first:  {}\n    second: {}", OpPhrase(pass, pair.a),
                     OpPhrase(pass, pair.b));
}

std::string PathText(const Pass& pass, const OrderPath& path) {
  return "they are ordered:" + PathLines(pass, path);
}

std::string UnorderedText(const OrderGraph& graph, OpPair pair) {
  const Pass& pass = graph.pass();
  const std::string why = LinkText(pass, FindMissingLink(graph, pair), pass.ops[pair.a].stream,
                                   pass.ops[pair.b].stream);
  return fmt::format("these two are not ordered:{}\n{}", PairLines(pass, pair),
                     Indented(why, "    "));
}

std::string DependenceText(const Pass& pass, const Dependence& dependence) {
  if (dependence.path) {
    return fmt::format("{}\n    {}", PathText(pass, *dependence.path), PathFix(*dependence.path));
  }
  return fmt::format(
      "the host waits between these two:{}\n{}", PairLines(pass, dependence.pair),
      dependence.wait ? Indented(ExplainWait(*dependence.wait).description, "    ") : "");
}

std::string EscapeText(const Pass& pass, const StrayWork& escape) {
  const Call& call = pass.calls[escape.call];
  const std::string work = StepPhrase(pass, {escape.call, escape.op});
  const std::string own = StreamPhrase(pass, call.stream);
  const StreamKind kind = pass.streams[call.stream].kind;
  if (!escape.forked && (kind == StreamKind::kLegacy || kind == StreamKind::kPerThread)) {
    return fmt::format(
        "work does not fork from the caller's stream:\n    {}\n    can start before the caller's "
        "earlier work has ended. A call that is given no stream goes to\n"
        "    the default one, so pass it the caller's stream.",
        work);
  }
  if (!escape.forked) {
    return fmt::format(
        "work does not fork from the caller's stream:\n    {}\n    can start before the caller's "
        "earlier work has ended. Record an event on\n"
        "    the caller's stream first, and make {} wait for it.",
        work, own);
  }
  return fmt::format(
      "work escapes the caller's stream:\n    {}\n    is never joined, so the caller's later work "
      "does not wait for it. Record an event on\n"
      "    {} afterwards, and make the caller's stream wait for it.",
      work, own);
}

}  // namespace gpuexpect::detail
