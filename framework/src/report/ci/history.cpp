#include "report/ci/history.h"

#include <algorithm>
#include <map>

#include "report/markup.h"
#include "support/json_file.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;

// A figure's first word ends in its unit.
std::string UnitOf(const HistoryPoint& point) {
  const std::string kind = point.figure.substr(0, point.figure.find(' '));
  if (EndsWith(kind, "_us")) return "us";
  return EndsWith(kind, "_bytes") ? "bytes" : "count";
}

// With the GPU, since the times of two models make no common history.
std::string SeriesName(const HistoryPoint& point) {
  constexpr std::size_t kLongest = 1024;  // For Bencher.
  std::string name =
      OneLine(fmt::format("{}{}{} {} ({})", point.program, point.program.empty() ? "" : ": ",
                          point.test, point.figure, point.gpu));
  if (name.size() <= kLongest) return name;
  constexpr std::size_t kRoomForFingerprint = 24;
  return name.substr(0, kLongest - kRoomForFingerprint) + "+" + Fingerprint(name);
}

std::string ForGithub(const std::vector<HistoryPoint>& points) {
  Json list = Json::array();
  for (const HistoryPoint& point : points) {
    list.push_back({{"name", SeriesName(point)}, {"unit", UnitOf(point)}, {"value", point.value}});
    if (point.spread > 0) list.back()["range"] = fmt::format("± {}", point.spread);
  }
  return JsonText(list, 2) + "\n";
}

// Bencher's own measure "latency" is in nanoseconds. It creates the other two.
std::string ForBencher(const std::vector<HistoryPoint>& points, HistoryFormat version) {
  std::map<std::string, Json> benchmarks;
  for (const HistoryPoint& point : points) {
    const bool is_time = UnitOf(point) == "us";
    const double scale = is_time ? 1000 : 1;
    Json metric = {{"value", scale * point.value}};
    if (point.spread > 0) {
      metric["lower_value"] = scale * std::max(0.0, point.value - point.spread);
      metric["upper_value"] = scale * (point.value + point.spread);
    }
    const Json measures = {{is_time ? "latency" : UnitOf(point), metric}};
    benchmarks[SeriesName(point)] =
        version == HistoryFormat::kBencher ? measures : Json::array({{{"measures", measures}}});
  }
  return JsonText(benchmarks, 2) + "\n";
}

// A spreadsheet would take text for a formula or a number unless it starts with a letter. Quotes do
// not prevent that, and an apostrophe does.
std::string CsvText(const std::string& text) {
  const std::string line = OneLine(text);
  const bool plain = line.empty() || std::isalpha(static_cast<unsigned char>(line.front())) != 0;
  std::string cell = plain ? "\"" : "\"'";
  for (const char letter : line) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + "\"";
}

// As in RFC 4180.
std::string Csv(const std::vector<HistoryPoint>& points) {
  std::string text = "program,test,gpu,figure,value,spread,unit\r\n";
  for (const HistoryPoint& point : points) {
    text += fmt::format("{},{},{},{},{},{},{}\r\n", CsvText(point.program), CsvText(point.test),
                        CsvText(point.gpu), CsvText(point.figure), point.value, point.spread,
                        UnitOf(point));
  }
  return text;
}

}  // namespace

std::string HistoryText(const std::vector<HistoryPoint>& points, HistoryFormat format) {
  if (format == HistoryFormat::kGithub) return ForGithub(points);
  return format == HistoryFormat::kCsv ? Csv(points) : ForBencher(points, format);
}

}  // namespace gpuexpect::detail
