#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "report/html/page_files.h"
#include "report/markup.h"
#include "report/races.h"
#include "report/text/phrases.h"
#include "trace/ops_of_call.h"

namespace gpuexpect::detail {
namespace {

// One box of a drawing.
struct Box {
  Index call = kNone;
  Index op = kNone;
  bool races = false;
};

// What each of the two streams and the host did around them, in the order of submission.
std::vector<Box> BoxesAround(const Pass& pass, const Access& first, const Access& second) {
  constexpr int kNeighbours = 3;
  const std::set<Index> streams{pass.calls[first.call].stream, pass.calls[second.call].stream};
  const auto matters = [&](const Call& call) {
    return call.TookEffect() &&
           (Enqueues(call.action) ? streams.count(call.stream) != 0 : Synchronizes(call.action));
  };
  std::set<Index> calls;
  for (const Index middle : {first.call, second.call}) {
    for (const Index step : {Index{1}, ~Index{0}}) {
      int found = 0;
      for (Index at = middle + step; at < SizeOf(pass.calls) && found < kNeighbours; at += step) {
        if (!matters(pass.calls[at])) continue;
        calls.insert(at);
        found = pass.calls[at].action == Action::kSyncDevice ? kNeighbours : found + 1;
      }
    }
  }
  std::vector<Box> boxes{{first.call, first.op, true}, {second.call, second.op, true}};
  for (const Index call : calls) {
    if (call == first.call || call == second.call) continue;
    const OpsOfCall ops(pass, call);
    const bool has_one = ops.end() - ops.begin() == 1;
    boxes.push_back({call, has_one ? static_cast<Index>(ops.begin() - pass.ops.begin()) : kNone});
  }
  std::stable_sort(boxes.begin(), boxes.end(),
                   [](const Box& a, const Box& b) { return a.call < b.call; });
  return boxes;
}

std::string LabelOf(const Pass& pass, const Box& box) {
  const Call& call = pass.calls[box.call];
  if (box.op != kNone) {
    const Op& op = pass.ops[box.op];
    return op.kind == OperationKind::kKernel ? ShortKernelName(op.name.str()) : TransferPhrase(op);
  }
  const std::string name = OneLine(call.name.str());
  return call.event != kNone ? fmt::format("{}, event {}", name, call.event + 1) : name;
}

// A column for each stream and for the host, and a row for each box.
std::string Drawing(const Pass& pass, const Race& race) {
  const std::vector<Box> boxes =
      BoxesAround(pass, pass.accesses[race.first], pass.accesses[race.second]);
  const auto lane_of = [&](const Box& box) {
    return Enqueues(pass.calls[box.call].action) ? pass.calls[box.call].stream : kNone;
  };
  std::set<Index> lanes;
  for (const Box& box : boxes) lanes.insert(lane_of(box));
  std::string html = "<table><tr>";
  for (const Index lane : lanes)
    html += "<th>" + (lane != kNone ? HtmlText(StreamPhrase(pass, lane)) : "the host");
  for (const Box& box : boxes) {
    html += "\n<tr>";
    for (const Index lane : lanes) {
      html += "<td>";
      if (lane != lane_of(box)) continue;
      html += fmt::format(R"(<div class="{}">{}<span class="faint">{}</span></div>)",
                          box.races ? "box racing" : "box", HtmlText(LabelOf(pass, box)),
                          HtmlText(PlacePhrase(pass.calls[box.call])));
    }
  }
  return html + "</table>\n";
}

}  // namespace

std::string RacesHtml(const RaceVerdict& verdict, const std::string& title) {
  std::string body = fmt::format(
      "<h1>{}: {}</h1>\n<p>Each drawing shows the calls near the two accesses, from top to bottom "
      "in the order in which the host made them.\n",
      HtmlText(title), RacesHeadline(verdict));
  for (const std::vector<Race>* races : {&verdict.races, &verdict.doubts}) {
    for (std::size_t at = 0; verdict.graph && at < std::min(races->size(), kMostRacesShown); ++at) {
      body += fmt::format("<article><pre>{}</pre>\n{}</article>\n",
                          HtmlText(RaceText(*verdict.graph, (*races)[at])),
                          Drawing(*verdict.pass, (*races)[at]));
    }
  }
  for (const std::string& gap : verdict.gaps)
    body += "<article><pre>CANNOT JUDGE: " + HtmlText(gap) + "</pre></article>\n";
  return HtmlHead(title + ": gpuexpect races", std::string(kPageStyle) + kRacesStyle,
                  Scripts::kNone) +
         body;
}

}  // namespace gpuexpect::detail
