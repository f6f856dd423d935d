#include <fmt/format.h>

#include <map>
#include <set>

#include "analysis/blame.h"
#include "report/html/page_files.h"
#include "report/html/source_files.h"
#include "report/markup.h"
#include "report/text/kernel_text.h"
#include "report/text/phrases.h"
#include "report/text/schedule_text.h"
#include "report/view.h"
#include "support/json_file.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;

// As page/timeline.js numbers them.
enum class SliceType : std::uint8_t { kRange, kCall, kKernel, kUpload, kDownload, kOtherTransfer };

SliceType TypeOf(const Op& op) {
  if (op.kind == OperationKind::kKernel) return SliceType::kKernel;
  if (op.direction == Direction::kHostToDevice) return SliceType::kUpload;
  return op.direction == Direction::kDeviceToHost ? SliceType::kDownload
                                                  : SliceType::kOtherTransfer;
}

// The page's data. Slices are numbered across the runs, and kept as columns to keep the file small.
class PageData {
 public:
  void Add(const RunView& view) {
    Slices& ids = ids_.emplace_back(view.pass);
    Json lanes = Json::array();
    for (const Lane& lane : view.lanes) {
      lanes.push_back(
          {{"label", lane.label}, {"first", starts_.size()}, {"count", lane.items.size()}});
      for (const Index item : lane.items) AddSlice(view, lane.table, item, ids);
    }
    for (const DirectEdge& edge : view.edges) {
      AddLink(ids.ops[edge.from], edge.to != kNone ? ids.ops[edge.to] : ids.calls[edge.to_call],
              Word(LinkFor(edge.through)));
    }
    for (Index op = 0; op < SizeOf(view.pass.ops); ++op)
      AddLink(ids.calls[view.pass.ops[op].call], ids.ops[op], "launch");
    Mark(view.critical_ops, ids.ops, critical_);
    Mark(view.critical_calls, ids.calls, critical_);
    Mark(view.waiting_calls, ids.calls, waits_);
    Mark(view.changed_ops, ids.ops, changed_);
    Mark(view.changed_calls, ids.calls, changed_);
    runs_.push_back({{"name", view.name},
                     {"facts", Pairs(view.facts)},
                     {"caveats", view.caveats},
                     {"verdict", view.verdict},
                     {"causes", Remarks(view.causes, ids)},
                     {"findings", Remarks(view.findings, ids)},
                     {"kernels", Kernels(view.kernels)},
                     {"lanes", lanes}});
  }

  Json Finish(const std::optional<Changes>& changes) && {
    Json data = {{"runs", std::move(runs_)}, {"texts", texts_},    {"start", starts_},
                 {"length", lengths_},       {"type", types_},     {"title", titles_},
                 {"detail", details_},       {"place", places_},   {"source", sources_},
                 {"slack", slacks_},         {"links", links_},    {"critical", critical_},
                 {"waits", waits_},          {"changed", changed_}};
    if (changes) {
      data["changes"] = {{"structure", Remarks(changes->structure, ids_.front())},
                         {"figures", changes->figures},
                         {"caveats", changes->caveats},
                         {"compared", changes->compared}};
    }
    return data;
  }

 private:
  struct Slices {
    explicit Slices(const Pass& pass)
        : ops(pass.ops.size(), kNone), calls(pass.calls.size(), kNone) {}
    std::vector<Index> ops;
    std::vector<Index> calls;
  };

  static Json Pairs(const std::vector<std::pair<std::string, std::string>>& pairs) {
    Json list = Json::array();
    for (const auto& [name, value] : pairs) list.push_back(Json::array({name, value}));
    return list;
  }

  static Json Kernels(const KernelViews& views) {
    Json kernels = Json::array();
    for (const KernelView& kernel : views.kernels) {
      Json tables = Json::array();
      for (const ProfileTable& table : kernel.tables) {
        Json rows = Json::array();
        for (const ProfileRow& row : table.rows)
          rows.push_back({row.line, row.text, row.share, row.percent, row.stalls});
        tables.push_back({{"title", table.title}, {"rows", rows}});
      }
      kernels.push_back(
          {{"name", kernel.name}, {"facts", Pairs(kernel.facts)}, {"tables", tables}});
    }
    return kernels;
  }

  static Json Remarks(const std::vector<Remark>& remarks, const Slices& ids) {
    Json list = Json::array();
    for (const Remark& remark : remarks) {
      Index slice = remark.call != kNone ? ids.calls[remark.call] : kNone;
      if (remark.op != kNone) slice = ids.ops[remark.op];
      list.push_back({{"title", remark.title},
                      {"text", remark.text},
                      {"slice", slice != kNone ? Json(slice) : Json()}});
    }
    return list;
  }

  static void Mark(const std::vector<Index>& items, const std::vector<Index>& slices,
                   std::set<Index>& marked) {
    for (const Index item : items) {
      if (slices[item] != kNone) marked.insert(slices[item]);
    }
  }

  Index Text(const std::string& text) {
    const auto [entry, added] = numbers_.try_emplace(text, SizeOf(texts_));
    if (added) texts_.push_back(text);
    return entry->second;
  }

  void AddLink(Index from, Index to, std::string_view through) {
    if (from != kNone && to != kNone)
      links_.insert(links_.end(), {from, to, Text(std::string(through))});
  }

  template <typename Record>
  Index Push(const Record& record, SliceType type, const std::string& title,
             const std::string& detail, const Call* call, Nanos slack = -1) {
    starts_.push_back(record.start);
    lengths_.push_back(record.end - record.start);
    types_.push_back(static_cast<int>(type));
    titles_.push_back(Text(title));
    details_.push_back(Text(detail));
    slacks_.push_back(slack);
    const auto [entry, added] =
        sites_.try_emplace(call != nullptr ? call->stack.get() : nullptr, Text(""), Text(""));
    if (added && call != nullptr && call->stack) {
      const SourceLocation* site = BlameFor(*call).Line();
      entry->second = {
          Text(PlacePhrase(*call)),
          Text(site != nullptr ? source_files_.Statement(site->file, site->line) : "")};
    }
    places_.push_back(entry->second.first);
    sources_.push_back(entry->second.second);
    return SizeOf(starts_) - 1;
  }

  void AddSlice(const RunView& view, Lane::Table table, Index item, Slices& ids) {
    const Pass& pass = view.pass;
    if (table == Lane::Table::kRanges) {
      Push(pass.ranges[item], SliceType::kRange, pass.ranges[item].name.str(),
           pass.ranges[item].domain.str(), nullptr);
    } else if (table == Lane::Table::kCalls) {
      ids.calls[item] = Push(pass.calls[item], SliceType::kCall, pass.calls[item].name.str(), "",
                             &pass.calls[item]);
    } else {
      const Op& op = pass.ops[item];
      const std::string detail =
          op.kind == OperationKind::kKernel
              ? fmt::format("{}\n{} {}", op.name.str(), ShapeName(op.shape), ResourcesPhrase(op))
              : fmt::format("{} to {} memory", Word(op.source), Word(op.destination));
      ids.ops[item] =
          Push(op, TypeOf(op), op_titles_(op), op.kind == OperationKind::kMemset ? "" : detail,
               &OriginOf(pass, op), view.slack.empty() ? -1 : view.slack[item]);
    }
  }

  Json runs_ = Json::array();
  std::vector<Slices> ids_;  // By run.
  OpTitles op_titles_;
  SourceFiles source_files_;
  std::vector<std::string> texts_;
  std::unordered_map<std::string, Index> numbers_;
  std::map<const Stack*, std::pair<Index, Index>>
      sites_;  // The texts of a place and its source line.
  std::vector<Nanos> starts_, lengths_, slacks_;
  std::vector<int> types_;
  std::vector<Index> titles_, details_, places_, sources_;
  std::vector<Index> links_;  // From, to and through, in threes.
  std::set<Index> critical_, waits_, changed_;
};

}  // namespace

std::string HtmlReport(const Report& report) {
  PageData page;
  for (const RunView& run : report.runs) page.Add(run);
  // In JSON a '<' can only be inside a string, and without one no text can end the script element.
  std::string data;
  for (const char letter : JsonText(std::move(page).Finish(report.changes)))
    data += letter == '<' ? "\\u003c" : std::string(1, letter);
  return fmt::format(
      "{}{}<script id=\"data\" type=\"application/json\">{}</script>\n<script>\n{}{}</script>\n",
      HtmlHead(report.runs.front().name + ": gpuexpect", kPageStyle, Scripts::kInline), kPageBody,
      data, kTimelineScript, kPanelsScript);
}

}  // namespace gpuexpect::detail
