// docs/file-formats.md describes it.
#include "report/comparison.h"
#include "report/text/comparison_phrases.h"
#include "support/json_file.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;

Json OrNull(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json RateJson(const Rate& rate) {
  Json object = Json::object();
  for (const auto& [key, value] : {std::pair("bytes_per_second", rate.bytes_per_second),
                                   {"share_of_peak", rate.share_of_peak},
                                   {"operations_per_second", rate.operations_per_second}}) {
    if (value > 0) object[key] = value;
  }
  return object;
}

Json FigureJson(const std::string& prefix, const FigureChange& figure) {
  const std::optional<Interval>& interval = figure.interval;
  Json object = {{"name", prefix + figure.key.Name()},
                 {"old", OrNull(figure.time_us.before)},
                 {"new", OrNull(figure.time_us.after)},
                 {"change", OrNull(figure.change)},
                 {"low", interval ? Json(interval->low) : Json()},
                 {"high", interval ? Json(interval->high) : Json()},
                 {"verdict", figure.change ? Word(figure.finding) : Word(TestVerdict::kMissing)},
                 {"threshold", figure.threshold},
                 {"changes", figure.changes}};
  if (figure.minor) object["minor"] = true;
  if (figure.rate.before) object["old_rate"] = RateJson(*figure.rate.before);
  if (figure.rate.after) object["new_rate"] = RateJson(*figure.rate.after);
  return object;
}

Json TestJson(const TestChange& test) {
  Json figures = Json::array();
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    for (const FigureChange& figure : test.records[at].figures)
      figures.push_back(FigureJson(RecordPrefix(at), figure));
  }
  return {{"name", test.name},
          {"program", test.program},
          {"verdict", Word(test.verdict)},
          {"pairs", test.pairs},
          {"gpu", test.records.empty() ? "" : test.records.front().traces.after->device.model},
          {"figures", figures},
          {"differences", DifferencesOf(test)},
          {"remarks", RemarksOn(test)}};
}

}  // namespace

std::string ComparisonJson(const BuildChange& result) {
  Json tests = Json::array();
  for (const TestChange& test : result.tests) tests.push_back(TestJson(test));
  return JsonText({{"format", kComparisonFormat},
                   {"version", kComparisonVersion},
                   {"old", result.builds.before},
                   {"new", result.builds.after},
                   {"tests", tests}},
                  2) +
         "\n";
}

}  // namespace gpuexpect::detail
