#include "formats/trace_parts.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <utility>

#include "formats/trace_file.h"
#include "formats/upgrade/trace_upgrade.h"
#include "support/output_file.h"

namespace gpuexpect::detail {
namespace {

constexpr std::array kNumberLists{
    std::pair{"calls", &PartPlace::calls}, std::pair{"threads", &PartPlace::threads},
    std::pair{"streams", &PartPlace::streams}, std::pair{"graphs", &PartPlace::graphs}};

std::string Opening() { return fmt::format(R"({{"format":"{}",)", kPartFormat); }

std::string PlaceText(const PartPlace& place) {
  std::string text =
      fmt::format(R"({{"origin":{},"open_ranges":{})", place.origin, place.open_ranges);
  for (const auto& [key, list] : kNumberLists)
    text += fmt::format(R"(,"{}":[{}])", key, fmt::join(place.*list, ","));
  return text + "}";
}

PartPlace ReadPlace(const Field& field) {
  std::vector<std::string_view> keys{"origin", "open_ranges"};
  PartPlace place;
  place.origin = field["origin"].WholeEitherWay(kLatestTime);
  place.open_ranges = field["open_ranges"].Whole<Index>();
  for (const auto& [key, list] : kNumberLists) {
    keys.emplace_back(key);
    for (const Field& number : field[key].Items()) (place.*list).push_back(number.Whole<Index>());
  }
  field.AllowOnly(keys);
  return place;
}

std::optional<JsonDocument> NextWholePart(InputFile& file, const std::string& name) {
  if (OnlySpaceIsLeft(file)) return std::nullopt;
  try {
    return ParseJsonValue(file, name);
  } catch (const Error&) {
    if (file.sgetc() == InputFile::traits_type::eof()) return std::nullopt;
    throw;
  }
}

}  // namespace

void PartWriter::Append(const Trace& part, const PartPlace& place) {
  std::string line = fmt::format(R"({}"version":{},"place":{},{}}})", Opening(), kTraceVersion,
                                 PlaceText(place), encode_(part));
  // JSON has no line break inside a string.
  line.erase(std::remove(line.begin(), line.end(), '\n'), line.end());
  line += '\n';
  RequireReadableSize(bytes_ + line.size(), path_);
  if (bytes_ == 0) {
    WriteWholeFile(path_, line);
  } else {
    AppendToFile(path_, line);
  }
  bytes_ += line.size();
}

Trace ReadParts(JsonDocument first, InputFile& rest) {
  const TraceDecoder decode = MakeTraceDecoder();
  const auto name_of = [&](std::size_t number) {
    return fmt::format("{}, part {}", rest.name(), number);
  };
  PartJoiner joiner;
  Trace trace;
  std::optional<JsonDocument> next = std::move(first);
  for (std::size_t number = 1; next; next = NextWholePart(rest, name_of(++number))) {
    JsonFile part(std::move(*next), name_of(number), kPartFormat, kTraceVersion);
    trace = ReadUpgradedTrace(part, decode);
    const Field root = part.Root();
    if (trace.passes.size() != 1) root["passes"].Fail("needs one pass");
    const PartPlace place = ReadPlace(root["place"]);
    try {
      joiner.Add(std::move(trace.passes.front()), place);
    } catch (const Error& misfit) {
      root["place"].Fail(misfit.what());
    }
  }
  trace.passes.front() = std::move(joiner).Join();
  return trace;
}

void JoinPartsIn(const std::filesystem::path& path) try {
  std::string start(Opening().size(), '\0');
  std::ifstream(path).read(start.data(), static_cast<std::streamsize>(start.size()));
  if (start != Opening()) return;
  InputFile file(path, kLargestTrace);
  SaveTrace(ReadTrace(file), path);
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

}  // namespace gpuexpect::detail
