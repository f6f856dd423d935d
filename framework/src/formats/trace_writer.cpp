#include <fmt/ranges.h>
#include <gpuexpect/errors.h>

#include <memory>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "formats/byte_set_text.h"
#include "formats/repeated_records.h"
#include "formats/trace_fields.h"
#include "formats/trace_file.h"
#include "formats/trace_text.h"
#include "support/json_file.h"
#include "support/output_file.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;

// A JSON array with one element a line, so that the file can be read and searched.
std::string Lines(const std::vector<std::string>& elements) {
  return elements.empty() ? "[]" : fmt::format("[\n{}\n]", fmt::join(elements, ",\n"));
}

Json Collected(const Pass& pass) {
  Json kinds = Json::array();
  for (const Evidence kind : Members<Evidence>()) {
    if (pass.collected.Contains(kind)) kinds.push_back(Word(kind));
  }
  return kinds;
}

template <typename Record>
const std::vector<Record>& AsRecorded(const std::vector<Record>& table) {
  return table;  // NOLINT(bugprone-return-const-ref-from-parameter): it is one of the trace's.
}

// A file has the times that CUPTI gave, and head starts are set aside again as it is loaded.
std::vector<Op> AsRecorded(std::vector<Op> ops) {
  for (Op& op : ops) op.start -= std::exchange(op.head_start, 0);
  return ops;
}

// Numbers each distinct text in order of first use.
class TextTable {
 public:
  std::size_t Add(const std::string& text) {
    const auto [entry, added] = numbers_.try_emplace(text, numbers_.size());
    if (added) new_texts_.push_back(text);
    return entry->second;
  }
  std::vector<std::string> TakeNewTexts() { return std::exchange(new_texts_, {}); }

 private:
  std::unordered_map<std::string, std::size_t> numbers_;
  std::vector<std::string> new_texts_;
};

class TraceWriter {
 public:
  explicit TraceWriter(std::size_t shortest_with_repeats)
      : shortest_with_repeats_(shortest_with_repeats) {}

  std::string Write(const Trace& trace) {
    std::vector<std::string> passes;
    for (const Pass& pass : trace.passes) {
      std::string text = fmt::format(R"({{"kind":"{}")", Word(pass.kind));
      if (const Json conditions = Object(pass.conditions); !conditions.empty()) {
        text += ",\"conditions\":" + JsonText(conditions);
      }
      text += ",\"collected\":" + JsonText(Collected(pass));
      if (pass.counted) text += ",\"counted\":true";
      if (pass.sampled) text += ",\"sampled\":true";
      ForEachTable(pass, [&](const char* key, const auto& table, Presence presence) {
        if (table.empty() && presence == Presence::kOptional) return;
        text += fmt::format(",\n\"{}\":{}", key, Table(AsRecorded(table)));
      });
      passes.push_back(text + "}");
    }
    name_numbers_.clear();  // Another name may have such an address in the next trace.
    const std::vector<std::string> sets = byte_sets_.TakeNewTexts();
    return fmt::format(
        "\"device\":{},\n\"cold\":{},\n\"names\":{},\n\"stacks\":{},\n{}\"passes\":{}",
        JsonText(Object(trace.device)), trace.cold, Lines(names_.TakeNewTexts()),
        Lines(stacks_.TakeNewTexts()), sets.empty() ? "" : "\"byte_sets\":" + Lines(sets) + ",\n",
        Lines(passes));
  }

 private:
  struct ObjectWriter {
    template <typename Value>
    void Required(const char* key, const Value& value) {
      object[key] = writer->Encode(value);
    }
    template <typename Value>
    void Optional(const char* key, const Value& value, const Value& default_value) {
      if (value != default_value) Required(key, value);
    }
    void Optional(const char* key, const Name& name, const Name& /*default_name*/) {
      if (!name.str().empty()) Required(key, name);
    }
    void Optional(const char* key, const std::vector<Escape>& escapes,
                  const std::vector<Escape>& /*default_escapes*/) {
      if (!escapes.empty()) Required(key, escapes);
    }
    void Shared(const char* key, const std::string& text) {
      if (!text.empty()) object[key] = writer->names_.Add(JsonText(text));
    }

    TraceWriter* writer;
    Json object = Json::object();
  };

  template <typename Record>
  Json Object(const Record& record) {
    ObjectWriter fields{this};
    ForEachField(fields, record);
    return std::move(fields.object);
  }

  // Gives equal bytes for equal records, much faster than JSON would.
  struct KeyWriter {
    template <typename Value>
    void Required(const char* /*key*/, const Value& value) {
      if constexpr (std::is_same_v<Value, Name> ||
                    std::is_same_v<Value, std::shared_ptr<const Stack>>) {
        Required("", writer->NumberOf(value));
      } else {
        bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
      }
    }
    template <typename Value>
    void Optional(const char* key, const Value& value, const Value& /*default_value*/) {
      Required(key, value);
    }

    TraceWriter* writer;
    std::string bytes{};
  };

  template <typename Record>
  std::vector<std::string> LinesWithRepeats(const std::vector<Record>& records) {
    // A reader's array for a line then has no room to spare.
    constexpr std::size_t kMostNumbersInALine = 256;
    std::vector<std::string> lines;
    std::vector<std::int64_t> numbers;
    const auto end_line = [&] {
      if (!numbers.empty()) lines.push_back(fmt::format("[{}]", fmt::join(numbers, ",")));
      numbers.clear();
    };
    std::unordered_map<std::string, Index> firsts;
    KeyWriter key{this};
    for (Index at = 0; at < SizeOf(records); ++at) {
      const Record repeating = WhatRepeats(records[at]);
      key.bytes.clear();
      ForEachField(key, repeating);
      const auto [first, added] = firsts.try_emplace(key.bytes, at);
      if (added || numbers.size() + Repeat<Record>().size() > kMostNumbersInALine) end_line();
      if (added) {
        lines.push_back(JsonText(Object(records[at])));
      } else {
        const Repeat<Record> repeat = ToRepeat(records[at], first->second, records[at - 1]);
        numbers.insert(numbers.end(), repeat.begin(), repeat.end());
      }
    }
    end_line();
    return lines;
  }

  template <typename Record>
  std::string Table(const std::vector<Record>& records) {
    if constexpr (kMayRepeat<Record>) {
      if (records.size() >= shortest_with_repeats_) return Lines(LinesWithRepeats(records));
    }
    std::vector<std::string> lines;
    lines.reserve(records.size());
    for (const Record& record : records) lines.push_back(JsonText(Object(record)));
    return Lines(lines);
  }

  template <typename Value>
  Json Encode(const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      return Word(value);
    } else if constexpr (std::is_same_v<Value, Name> ||
                         std::is_same_v<Value, std::shared_ptr<const Stack>> ||
                         std::is_same_v<Value, std::shared_ptr<const ByteSet>>) {
      return NumberOf(value);
    } else if constexpr (std::is_same_v<Value, std::vector<GraphNode>> ||
                         std::is_same_v<Value, std::vector<Escape>>) {
      Json records = Json::array();
      for (const auto& record : value) records.push_back(Object(record));
      return records;
    } else {
      return value;
    }
  }

  // These encode each shared object once.
  std::size_t NumberOf(const Name& name) {
    const auto [entry, added] = name_numbers_.try_emplace(&name.str());
    if (added) entry->second = names_.Add(JsonText(name.str()));
    return entry->second;
  }
  std::size_t NumberOf(const std::shared_ptr<const Stack>& stack) {
    if (!stack) return SIZE_MAX;
    const auto [entry, added] = stack_numbers_.try_emplace(stack);
    if (added) entry->second = stacks_.Add(Table(*stack));
    return entry->second;
  }
  std::size_t NumberOf(const std::shared_ptr<const ByteSet>& set) {
    const auto [entry, added] = set_numbers_.try_emplace(set);
    if (added) entry->second = byte_sets_.Add(ByteSetText(*set));
    return entry->second;
  }

  std::size_t shortest_with_repeats_;  // Of the tables of calls and operations.
  TextTable names_;
  TextTable stacks_;
  TextTable byte_sets_;
  std::unordered_map<const std::string*, std::size_t> name_numbers_;
  std::unordered_map<std::shared_ptr<const Stack>, std::size_t> stack_numbers_;
  std::unordered_map<std::shared_ptr<const ByteSet>, std::size_t> set_numbers_;
};

}  // namespace

TraceEncoder MakeTraceEncoder() {
  return [writer = TraceWriter(0)](const Trace& trace) mutable { return writer.Write(trace); };
}

void RequireReadableSize(std::uint64_t bytes, const std::filesystem::path& path) {
  if (bytes > kLargestTrace) {
    throw Error(fmt::format("cannot write {}: it would be larger than the limit of {} MiB",
                            path.string(), kLargestTrace / kMebibyte));
  }
}

void SaveTrace(const Trace& trace, const std::filesystem::path& path) {
  constexpr std::size_t kShortestWithRepeats = 2000;  // A short table stays easy to read.
  RequireSummableTimes(trace, "cannot write " + path.string());
  const std::string text =
      fmt::format("{{\"format\":\"{}\",\"version\":{},\n{}}}\n", kTraceFormat, kTraceVersion,
                  TraceWriter(kShortestWithRepeats).Write(trace));
  RequireReadableSize(text.size(), path);
  WriteWholeFile(path, text);
}

}  // namespace gpuexpect::detail
