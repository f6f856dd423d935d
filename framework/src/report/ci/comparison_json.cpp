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

Json FigureJson(const std::string& prefix, const FigureVerdict& figure) {
  const PairStatistics& pairs = figure.pairs;
  const std::optional<Interval>& interval = pairs.interval;
  Json object = {{"name", prefix + figure.name},
                 {"old", OrNull(figure.baseline)},
                 {"new", OrNull(figure.now)},
                 {"change", pairs.any() ? Json(Loss(figure)) : Json()},
                 {"low", interval ? Json(interval->low) : Json()},
                 {"high", interval ? Json(interval->high) : Json()},
                 {"verdict", pairs.any() ? Word(figure.finding) : Word(TestVerdict::kMissing)},
                 {"threshold", pairs.threshold},
                 {"changes", pairs.changes}};
  if (pairs.minor) object["minor"] = true;
  if (pairs.rate.before) object["old_rate"] = RateJson(*pairs.rate.before);
  if (pairs.rate.after) object["new_rate"] = RateJson(*pairs.rate.after);
  return object;
}

Json TestJson(const TestChange& test) {
  Json figures = Json::array();
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    for (const FigureVerdict& figure : test.records[at].comparison.figures)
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
