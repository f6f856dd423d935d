#include <gpuexpect/errors.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "formats/byte_set_text.h"
#include "formats/repeated_records.h"
#include "formats/trace_fields.h"
#include "formats/trace_file.h"
#include "formats/trace_parts.h"
#include "formats/upgrade/trace_upgrade.h"
#include "support/json_file.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

void CheckIndex(const Field& record, const char* key, Index index, std::size_t table_size) {
  if (index >= table_size) {
    if (record.IsList())
      record.Fail(fmt::format("gives the {} {}, but that table has {}", key, index, table_size));
    record[key].Fail(fmt::format("is {}, but that table has {} entries", index, table_size));
  }
}

template <typename Record>
void CheckTimes(const Field& field, const Record& record) {
  if (record.end < record.start) field.Fail("ends before it starts");
}

bool NamesStream(Action action) {
  return Enqueues(action) || action == Action::kSyncStream || action == Action::kQueryStream;
}

// Checks one record against the tables of `pass` that were read before it.
template <typename Record>
void Check(const Field& /*field*/, const Record& /*record*/, const Pass& /*pass*/) {}

void Check(const Field& field, const Call& call, const Pass& pass) {
  CheckTimes(field, call);
  if (call.stream != kNone || NamesStream(call.action)) {
    CheckIndex(field, "stream", call.stream, pass.streams.size());
  }
  if (call.graph != kNone) CheckIndex(field, "graph", call.graph, pass.graphs.size());
  if (call.event == kNone && NamesEvent(call.action)) field.Fail("has no \"event\"");
}

void Check(const Field& field, const Op& op, const Pass& pass) {
  CheckTimes(field, op);
  CheckIndex(field, "call", op.call, pass.calls.size());
  CheckIndex(field, "stream", op.stream, pass.streams.size());
  if (const Index graph = pass.calls[op.call].graph; graph != kNone && op.node != kNone) {
    CheckIndex(field, "node", op.node, pass.graphs[graph].nodes.size());
  }
  if (!pass.ops.empty() && op.call < pass.ops.back().call) {
    field.Fail("is out of order: operations are sorted by \"call\"");
  }
}

void Check(const Field& field, const Graph& graph, const Pass& /*pass*/) {
  for (Index at = 0; at < SizeOf(graph.nodes); ++at) {
    const GraphNode& node = graph.nodes[at];
    for (const auto* earlier : {&node.after_end, &node.after_start}) {
      if (std::any_of(earlier->begin(), earlier->end(), [&](Index other) { return other >= at; })) {
        field["nodes"].Items()[at].Fail("follows a node that does not come before it");
      }
    }
  }
}

void Check(const Field& field, const Range& range, const Pass& /*pass*/) {
  CheckTimes(field, range);
}

void Check(const Field& field, const Stall& stall, const Pass& pass) {
  if (stall.call != kNone || stall.place != StallPlace::kAfterCall) {
    CheckIndex(field, "call", stall.call, pass.calls.size());
  }
  if (stall.behind != kNone) CheckIndex(field, "behind", stall.behind, pass.calls.size());
}

void Check(const Field& field, const MemoryChange& change, const Pass& pass) {
  CheckIndex(field, "call", change.call, pass.calls.size());
}

void Check(const Field& field, const LaunchCounters& counters, const Pass& pass) {
  CheckIndex(field, "operation", counters.op, pass.ops.size());
}

void Check(const Field& field, const Block& block, const Pass& pass) {
  if (block.call != kNone) CheckIndex(field, "call", block.call, pass.calls.size());
  if (block.bytes == 0 || block.address > kLastAddress || block.bytes > kLastAddress)
    field.Fail("has no bytes, or lies beyond the last address");
  if (!pass.blocks.empty() && block.since < pass.blocks.back().since)
    field.Fail("is out of order: blocks are sorted by \"since\"");
}

void Check(const Field& field, const Access& access, const Pass& pass) {
  CheckIndex(field, "call", access.call, pass.calls.size());
  const Call& call = pass.calls[access.call];
  if (access.op != kNone) {
    CheckIndex(field, "operation", access.op, pass.ops.size());
    if (pass.ops[access.op].call != access.call) field["operation"].Fail("is another call's");
  }
  if (access.node != kNone) {
    const bool has_nodes = call.action == Action::kGraphLaunch && call.graph != kNone;
    CheckIndex(field, "node", access.node, has_nodes ? pass.graphs[call.graph].nodes.size() : 0);
  }
  if (!call.TookEffect() || (!Enqueues(call.action) && call.action != Action::kHostAccess))
    field["call"].Fail("is a call that cannot touch memory");
  if (!access.bytes && access.unseen == Unseen::kNothing) field.Fail("has no \"bytes\"");
}

template <typename Record>
void AddRepeats(const Field& line, std::vector<Record>& table, const Pass& pass) {
  const std::vector<Field> numbers = line.Items();
  Repeat<Record> repeat{};
  if (numbers.size() % repeat.size() != 0)
    line.Fail(fmt::format("needs {} numbers for each record", repeat.size()));
  for (auto number = numbers.begin(); number != numbers.end(); number += repeat.size()) {
    const auto earlier = number[0].Whole<Index>();
    CheckIndex(line, "earlier record", earlier, table.size());
    repeat[1] = number[1].WholeEitherWay(kLatestTime);
    repeat[2] = number[2].Whole(kLatestTime);
    if constexpr (std::is_same_v<Record, Op>) repeat[3] = number[3].Whole<Index>();
    Record record = FromRepeat(repeat, table[earlier], table.back());
    if (record.start < 0 || record.end > kLatestTime) number[1].Fail("gives a time out of range");
    Check(line, record, pass);
    table.push_back(std::move(record));
  }
}

class TraceReader {
 public:
  Trace Read(const Field& root) {
    for (const Field& name : root["names"].Items()) names_.emplace_back(name.Text());
    for (const Field& frames : root["stacks"].Items()) {
      Stack stack;
      for (const Field& frame : frames.Items()) stack.push_back(Object<SourceLocation>(frame));
      stacks_.push_back(std::make_shared<const Stack>(std::move(stack)));
    }
    if (root.Has("byte_sets")) {
      for (const Field& set : root["byte_sets"].Items())
        byte_sets_.push_back(std::make_shared<const ByteSet>(ReadByteSet(set)));
    }
    Trace trace;
    trace.device = Object<Device>(root["device"]);
    trace.cold = root["cold"].Flag();
    for (const Field& pass : root["passes"].Items()) trace.passes.push_back(ReadPass(pass));
    return trace;
  }

 private:
  struct ObjectReader {
    template <typename Value>
    void Required(const char* key, Value& value) {
      keys.emplace_back(key);
      reader->Decode((*object)[key], value);
    }
    template <typename Value>
    void Optional(const char* key, Value& value, const Value& /*default_value*/) {
      keys.emplace_back(key);
      if (object->Has(key)) reader->Decode((*object)[key], value);
    }
    void Shared(const char* key, std::string& text) {
      Name name;
      Optional(key, name, name);
      text = name.str();
    }

    const TraceReader* reader;
    const Field* object;
    std::vector<std::string_view> keys;
  };

  [[nodiscard]] Pass ReadPass(const Field& field) const {
    Pass pass;
    pass.kind = MemberIn<PassKind>(field["kind"]);
    if (field.Has("conditions")) pass.conditions = Object<Conditions>(field["conditions"]);
    pass.counted = field.Has("counted") && field["counted"].Flag();
    pass.sampled = field.Has("sampled") && field["sampled"].Flag();
    for (const Field& kind : field["collected"].Items())
      pass.collected.Add(MemberIn<Evidence>(kind));
    std::vector<std::string_view> keys{"kind", "conditions", "counted", "sampled", "collected"};
    ForEachTable(pass, [&](const char* key, auto& table, Presence presence) {
      keys.emplace_back(key);
      if (presence == Presence::kOptional && !field.Has(key)) return;
      ReadTable(field[key].Items(), table, pass);
    });
    field.AllowOnly(keys);
    return pass;
  }

  // `table` is one of `pass`.
  template <typename Record>
  void ReadTable(const std::vector<Field>& items, std::vector<Record>& table,
                 const Pass& pass) const {
    const auto repeats = [&](const Field& item) { return kMayRepeat<Record> && item.IsList(); };
    std::size_t count = 0;
    for (const Field& item : items)
      count += repeats(item) ? item.Items().size() / Repeat<Record>().size() : 1;
    table.reserve(count);
    for (const Field& item : items) {
      if (!repeats(item)) {
        auto record = Object<Record>(item);
        Check(item, record, pass);
        table.push_back(std::move(record));
      } else if constexpr (kMayRepeat<Record>) {
        AddRepeats(item, table, pass);
      }
    }
  }

  template <typename Record>
  [[nodiscard]] Record Object(const Field& field) const {
    Record record;
    ObjectReader fields{this, &field, {}};
    ForEachField(fields, record);
    // A misspelt optional key would otherwise read as its default.
    field.AllowOnly(fields.keys);
    return record;
  }

  template <typename Entry>
  static const Entry& Lookup(const Field& field, const std::vector<Entry>& table) {
    const auto index = field.Whole<std::size_t>();
    if (index >= table.size()) {
      field.Fail(fmt::format("is {}, but that table has {} entries", index, table.size()));
    }
    return table[index];
  }

  template <typename Value>
  void Decode(const Field& field, Value& value) const {
    if constexpr (std::is_enum_v<Value>) {
      value = MemberIn<Value>(field);
    } else if constexpr (std::is_same_v<Value, bool>) {
      value = field.Flag();
    } else if constexpr (std::is_same_v<Value, Nanos>) {
      value = field.Whole(kLatestTime);
    } else if constexpr (std::is_same_v<Value, double>) {
      value = field.Number();
    } else if constexpr (std::is_same_v<Value, int>) {
      value = field.Signed();
    } else if constexpr (std::is_integral_v<Value>) {
      value = field.Whole<Value>();
    } else if constexpr (std::is_same_v<Value, std::string>) {
      value = field.Text();
    } else if constexpr (std::is_same_v<Value, Name>) {
      value = Lookup(field, names_);
    } else if constexpr (std::is_same_v<Value, std::shared_ptr<const Stack>>) {
      value = Lookup(field, stacks_);
    } else if constexpr (std::is_same_v<Value, std::shared_ptr<const ByteSet>>) {
      value = Lookup(field, byte_sets_);
    } else if constexpr (std::is_same_v<Value, std::vector<GraphNode>> ||
                         std::is_same_v<Value, std::vector<Escape>>) {
      for (const Field& item : field.Items())
        value.push_back(Object<typename Value::value_type>(item));
    } else if constexpr (std::is_same_v<Value, std::vector<Index>>) {
      for (const Field& item : field.Items()) value.push_back(item.Whole<Index>());
    } else {
      const std::vector<Field> items = field.Items();
      if (items.size() != value.size()) field.Fail(fmt::format("needs {} numbers", value.size()));
      for (std::size_t at = 0; at < items.size(); ++at) Decode(items[at], value.at(at));
    }
  }

  std::vector<Name> names_;
  std::vector<std::shared_ptr<const Stack>> stacks_;
  std::vector<std::shared_ptr<const ByteSet>> byte_sets_;
};

Trace ReadWholeOrParts(InputFile& file) {
  JsonDocument first = ParseJsonValue(file, file.name());
  if (first.HasFormat(kPartFormat)) return ReadParts(std::move(first), file);
  JsonFile whole(std::move(first), file.name(), kTraceFormat, kTraceVersion);
  if (!OnlySpaceIsLeft(file)) whole.Root().Fail("goes on after the end of its trace");
  return ReadUpgradedTrace(whole, MakeTraceDecoder());
}

}  // namespace

TraceDecoder MakeTraceDecoder() {
  return [reader = TraceReader()](const Field& root) mutable { return reader.Read(root); };
}

void RequireSummableTimes(const Trace& trace, const std::string& file_name) {
  for (const Pass& pass : trace.passes) {
    Nanos left = kLatestTime;
    const auto add = [&](const auto& record) {
      left -= record.end - record.start;
      if (left < 0 || record.end > kLatestTime)
        throw Error(file_name + ": the times of one pass add up to more than 73 years");
    };
    std::for_each(pass.calls.begin(), pass.calls.end(), add);
    std::for_each(pass.ops.begin(), pass.ops.end(), add);
  }
}

Trace ReadTrace(InputFile& file) {
  Trace trace = ReadWholeOrParts(file);
  RequireSummableTimes(trace, file.name());
  return trace;
}

}  // namespace gpuexpect::detail
