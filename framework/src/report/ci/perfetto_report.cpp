#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

#include "analysis/blame.h"
#include "report/text/phrases.h"
#include "report/text/schedule_text.h"
#include "report/view.h"
#include "support/json_file.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;

// A run is a process, and each of its lanes a thread, so slices never overlap on a track.
class PerfettoWriter {
 public:
  void Add(const RunView& view) {
    ++process_;
    const Pass& pass = view.pass;
    Describe("process_name", 0, {{"name", view.name}});
    std::vector<Spot> ops(pass.ops.size());
    std::vector<Spot> calls(pass.calls.size());
    const std::set<Index> waiting(view.waiting_calls.begin(), view.waiting_calls.end());
    const std::set<Index> critical(view.critical_ops.begin(), view.critical_ops.end());
    for (const Lane& lane : view.lanes) {
      Describe("thread_name", ++track_, {{"name", lane.label}});
      Describe("thread_sort_index", track_, {{"sort_index", track_}});
      for (const Index item : lane.items) {
        if (lane.table == Lane::Table::kRanges) {
          AddSlice(pass.ranges[item], "range", pass.ranges[item].name.str(), Json::object());
        } else if (lane.table == Lane::Table::kCalls) {
          const Call& call = pass.calls[item];
          calls[item] = AddSlice(call, waiting.count(item) != 0 ? "wait" : "call", call.name.str(),
                                 {{"source", Source(call)}});
        } else {
          const Op& op = pass.ops[item];
          ops[item] = AddSlice(op, Word(op.kind), titles_(op),
                               {{"source", Source(OriginOf(pass, op))},
                                {"kernel", op.name.str()},
                                {"on critical path", critical.count(item) != 0}});
        }
      }
    }
    for (Index op = 0; op < SizeOf(pass.ops); ++op)
      AddFlow("launch", calls[pass.ops[op].call], ops[op]);
    for (const DirectEdge& edge : view.edges) {
      // A stream's own order needs no arrow.
      if (edge.through == EdgeKind::kStream) continue;
      Spot later = edge.to != kNone ? ops[edge.to] : calls[edge.to_call];
      if (edge.to == kNone) later.time = pass.calls[edge.to_call].end - 1;
      AddFlow(Word(LinkFor(edge.through)), ops[edge.from], later);
    }
  }

  [[nodiscard]] std::string Text() const {
    return fmt::format("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}\n]}}\n",
                       fmt::join(events_, ",\n"));
  }

 private:
  // A moment inside a slice. Track 0 is none.
  struct Spot {
    int track = 0;
    Nanos time = 0;
  };

  static double Micros(Nanos time) { return static_cast<double>(time) / 1000; }

  const std::string& Source(const Call& call) {
    const auto [entry, added] = sources_.try_emplace(call.stack.get());
    if (added) entry->second = PlacePhrase(call).erase(0, 1);
    return entry->second;
  }

  void Describe(const char* what, int track, const Json& arguments) {
    events_.push_back(JsonText(
        {{"ph", "M"}, {"name", what}, {"pid", process_}, {"tid", track}, {"args", arguments}}));
  }

  template <typename Record>
  Spot AddSlice(const Record& record, std::string_view category, const std::string& name,
                const Json& arguments) {
    events_.push_back(JsonText({{"ph", "X"},
                                {"cat", category},
                                {"name", name},
                                {"pid", process_},
                                {"tid", track_},
                                {"ts", Micros(record.start)},
                                {"dur", Micros(record.end - record.start)},
                                {"args", arguments}}));
    return {track_, record.start};
  }

  void AddFlow(std::string_view name, Spot from, Spot to) {
    if (from.track == 0 || to.track == 0) return;
    ++flow_;
    const auto end = [&](const char* phase, Spot spot) {
      return JsonText({{"ph", phase},
                       {"cat", "dependency"},
                       {"name", name},
                       {"id", flow_},
                       {"bp", "e"},
                       {"pid", process_},
                       {"tid", spot.track},
                       {"ts", Micros(spot.time)}});
    };
    events_.push_back(end("s", from));
    events_.push_back(end("f", to));
  }

  std::vector<std::string> events_;
  OpTitles titles_;
  std::map<const Stack*, std::string> sources_;
  int process_ = 0;
  int track_ = 0;
  std::size_t flow_ = 0;
};

}  // namespace

std::string PerfettoReport(const Report& report) {
  PerfettoWriter writer;
  for (const RunView& run : report.runs) writer.Add(run);
  return writer.Text();
}

}  // namespace gpuexpect::detail
