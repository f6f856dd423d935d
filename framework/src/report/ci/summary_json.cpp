#include "report/summary.h"
#include "support/json_file.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;

template <typename Number>
double Micros(Number nanos) {
  return static_cast<double>(nanos) / 1000;
}

void Add(const TimingSummary& timing, Json& json) {
  json["overlap"]["a_us"] = Micros(timing.overlap.a);
  json["overlap"]["b_us"] = Micros(timing.overlap.b);
  json["overlap"]["both_us"] = Micros(timing.overlap.both);
  if (const auto ratio = timing.overlap.Ratio()) json["overlap"]["ratio"] = *ratio;
  if (timing.span) json["span_us"] = Micros(*timing.span);
  if (timing.launch_latency) json["launch_latency_us"] = Micros(*timing.launch_latency);
  json["kernels"] = Json::array();
  for (const KernelRow& kernel : timing.kernels) {
    json["kernels"].push_back({{"name", kernel.name},
                               {"launches", kernel.launches},
                               {"time_us", Micros(kernel.nanoseconds)}});
  }
}

void Add(const std::vector<Wait>& waits, Json& json) {
  json["waits"] = Json::array();
  for (const Wait& wait : waits) {
    json["waits"].push_back({{"kind", Word(wait.kind)},
                             {"call", wait.call},
                             {"file", wait.location.file},
                             {"line", wait.location.line},
                             {"cause", wait.cause},
                             {"fix", wait.fix}});
  }
}

Json Links(const std::vector<Dependency>& dependencies) {
  Json links = Json::array();
  for (const Dependency& dependency : dependencies) {
    links.push_back({{"index", dependency.operation.index}, {"through", Word(dependency.through)}});
  }
  return links;
}

void Add(const Dependencies& dependencies, Json& json) {
  json["critical_path"] = json["operations"] = json["advice"] = Json::array();
  for (const CriticalStep& step : dependencies.critical_path) {
    json["critical_path"].push_back({{"kind", Word(step.kind)},
                                     {"time_us", Micros(step.time.count())},
                                     {"description", step.description}});
  }
  for (const OperationSchedule& entry : dependencies.operations) {
    const Operation& op = entry.operation;
    json["operations"].push_back(
        {{"index", op.index},
         {"kind", Word(op.kind)},
         {"name", op.name},
         {"file", op.location.file},
         {"line", op.location.line},
         {"on_critical_path_us", Micros(entry.time_on_critical_path.count())},
         {"slack_us", Micros(entry.slack.count())},
         {"waiting_us", Micros(entry.waiting_time.count())},
         {"incoming", Links(entry.incoming)},
         {"outgoing", Links(entry.outgoing)}});
  }
  for (const Advice& advice : dependencies.advice) {
    json["advice"].push_back({{"kind", Word(advice.kind)}, {"description", advice.description}});
  }
}

template <typename Part>
void AddPart(const char* name, const Judged<Part>& part, Json& json) {
  if (part.value) {
    Add(*part.value, json);
  } else {
    json["cannot_judge"][name] = part.why_not;
  }
}

}  // namespace

std::string SummaryJson(const Summary& summary) {
  Json json = {
      {"device", summary.model},
      {"counts",
       {{"kernels", summary.counts[0]},
        {"copies", summary.counts[1]},
        {"memsets", summary.counts[2]}}},
      {"overlap", {{"a_us", nullptr}, {"b_us", nullptr}, {"both_us", nullptr}, {"ratio", nullptr}}},
      {"incomplete", summary.why_incomplete.has_value()},
      {"waits_inferred", summary.waits_inferred},
      {"unbalanced_ranges", summary.unbalanced_ranges},
      {"cannot_judge", Json::object()}};
  for (const char* key : {"span_us", "launch_latency_us", "kernels", "waits", "advice",
                          "critical_path", "operations"})
    json[key] = nullptr;
  AddPart("timing", summary.timing, json);
  AddPart("waits", summary.waits, json);
  AddPart("dependencies", summary.dependencies, json);
  return JsonText(json, 2) + "\n";
}

}  // namespace gpuexpect::detail
