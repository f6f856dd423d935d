#include "formats/upgrade/baseline_upgrade.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// What a baseline has for each GPU model, and a candidate for one. Files of one version differ in
// what they have, so each step looks for what it needs.
class ModelUpgrade {
 public:
  using Json = nlohmann::json;

  explicit ModelUpgrade(const JsonFile& file) : file_(file) {}

  void Structure(Json& structure) const {
    if (!structure.is_object()) return;
    // Queries were a list of names.
    Json queries = Json::object();
    for (const Field& name : At(structure)["queries"].Items()) queries[name.Text()] = 1U;
    structure["queries"] = std::move(queries);
    for (Json& section : structure) {
      RenameKernels(section, [&](Json& count, const Json& other) { AddCount(count, other); });
    }
  }

  void Kernels(Json& kernels) const {
    RenameKernels(kernels, [&](Json& kernel, Json& other) { AddKernel(kernel, other); });
  }

  // `structure` has been upgraded.
  void Measurements(Json& measurements, const Json& structure) const {
    Json& figures = Member(measurements, "figures");
    // The first version had one process and no calibration, and the fourth added the parts.
    if (!measurements.contains("processes")) measurements["processes"] = 1U;
    for (const char* key : {"calibration", "parts"}) {
      if (!measurements.contains(key)) measurements[key] = Json::object();
    }
    RenameKernels(figures, [&](Json& figure, Json& other) { AddFigure(figure, other); });
    if (!figures.is_object()) return;
    // A figure did not say how many launches it is over.
    for (const auto& entry : figures.items()) {
      if (NumberOrZero(entry.value(), "launches") == 0)
        entry.value()["launches"] = LaunchesOver(entry.key(), At(structure)["kernels"]);
    }
    Json& calibration = measurements["calibration"];
    AddGpuTime(figures, calibration, At(structure));
    for (const auto& entry : figures.items()) GiveRange(entry.key(), entry.value(), calibration);
    if (!calibration.is_object()) return;
    for (const char* key : {"chunks", "kernel_noise_us"}) calibration.erase(key);
  }

  // Throws Error if there is none.
  Json& Member(Json& object, const std::string& key) const {
    static_cast<void>(At(object)[key]);
    return object[key];
  }

 private:
  [[nodiscard]] Field At(const Json& value) const { return {value, file_}; }

  [[nodiscard]] double NumberOrZero(const Json& object, const std::string& key) const {
    return At(object).Has(key) ? At(object)[key].Number() : 0;
  }

  static double LaunchesOver(const std::string& figure, const Field& kernels) {
    constexpr std::string_view kKernelTime = "kernel_time_us ";
    if (StartsWith(figure, kKernelTime)) {
      const std::string kernel = figure.substr(kKernelTime.size());
      return kernels.Has(kernel) ? static_cast<double>(kernels[kernel].Whole<std::uint64_t>()) : 0;
    }
    double all = 0;
    if (figure != "gpu_time_us") return all;
    for (const auto& [name, count] : kernels.Members())
      all += static_cast<double>(count.Whole<std::uint64_t>());
    return all;
  }

  // Before that figure was stored, the kernels' busy time was. They are the same where the GPU does
  // nothing else, and one thing at a time.
  void AddGpuTime(Json& figures, const Json& calibration, const Field& structure) const {
    const double kernels_us = NumberOrZero(calibration, "kernel_time_us");
    if (kernels_us == 0 || figures.contains("gpu_time_us") ||
        figures.contains("kernel_concurrency") || structure["transfers"].Has("memset") ||
        structure["transfers"].Has("copy device to device"))
      return;
    figures["gpu_time_us"] = {{"centre", kernels_us},
                              {"spread", 0U},
                              {"launches", LaunchesOver("gpu_time_us", structure["kernels"])}};
  }

  // A figure had a centre and two spreads. Its range is made as wide as the old rule allowed beyond
  // today's tolerance, so that what passed still does.
  void GiveRange(const std::string& name, Json& figure, const Json& calibration) const {
    const double centre = At(figure)["centre"].Number();
    double slack = 2 * NumberOrZero(figure, "process_spread");
    if (name == "host_time_us") slack = std::max(slack, 0.45 * centre);
    if (name == "launch_latency_us") slack = std::max(slack, 0.3 * centre);
    if (name == "span_us")
      slack = std::max(slack, 0.55 * std::min(centre, NumberOrZero(calibration, "paced_time_us")));
    if (StartsWith(name, "kernel_time_us ")) {
      // Where a process has its memory could move it by a few times the scatter of its launches.
      const double scatter =
          At(figure)["spread"].Number() * std::sqrt(NumberOrZero(figure, "launches"));
      const double others = std::max(0.0, NumberOrZero(calibration, "kernel_time_us") - centre);
      const double placement = std::min(
          {std::clamp(0.005 * others, 2 * scatter, 10 * scatter), 0.3 * centre, 0.025 * others});
      slack = std::max(slack, placement - (0.025 * centre));
    }
    for (const char* key : {"centre", "samples", "process_spread"}) figure.erase(key);
    figure["typical"] = centre;
    figure["least"] = std::min(centre, std::round(std::max(0.0, centre - slack) * 1000) / 1000);
    figure["most"] = std::max(centre, std::round((centre + slack) * 1000) / 1000);
  }

  // A lambda's name had the parameters of the function around it, so two kernels can now have one.
  template <typename Add>
  static void RenameKernels(Json& object, const Add& add) {
    if (!object.is_object()) return;
    std::map<std::string, Json*> firsts;
    bool renames = false;
    for (const auto& entry : object.items()) {
      const auto [first, added] =
          firsts.try_emplace(WithoutEnclosingParameters(entry.key()), &entry.value());
      renames = renames || first->first != entry.key();
      if (!added) add(*first->second, entry.value());
    }
    if (!renames) return;
    JsonDocument renamed(Json::object());
    for (const auto& [name, value] : firsts) renamed.value[name].swap(*value);
    object.swap(renamed.value);
  }

  void AddCount(Json& count, const Json& other) const {
    count = At(count).Whole<std::uint64_t>() + At(other).Whole<std::uint64_t>();
  }

  void AddFigure(Json& figure, Json& other) const {
    other["centre"] = At(figure)["centre"].Number() + At(other)["centre"].Number();
    other["spread"] = std::hypot(At(figure)["spread"].Number(), At(other)["spread"].Number());
    other["process_spread"] =
        std::hypot(NumberOrZero(figure, "process_spread"), NumberOrZero(other, "process_spread"));
    figure.swap(other);
  }

  // Counters add up, and of anything else the worse counts.
  void AddKernel(Json& kernel, Json& other) const {
    Json& shapes = Member(kernel, "launch_shapes");
    for (const auto& [shape, count] : At(other)["launch_shapes"].Members()) {
      if (!At(shapes).Has(shape)) shapes[shape] = 0U;
      AddCount(shapes[shape], other["launch_shapes"][shape]);
    }
    for (const auto& [name, figure] : At(other).Members()) {
      if (name == "launch_shapes" || name == "compiler" || name == "spreads") continue;
      const double value = figure.Number();
      const double own = NumberOrZero(kernel, name);
      const double spread = SpreadOf(other, name);
      const double own_spread = SpreadOf(kernel, name);
      const bool is_sum = name == "instructions" || name == "dram_bytes" || name == "l2_bytes" ||
                          name == "bank_conflicts";
      const bool is_worse = EndsWith(name, "_occupancy") == (value < own);
      if (!is_sum && !is_worse && kernel.contains(name)) continue;
      kernel[name] = is_sum ? own + value : value;
      if (!kernel.contains("spreads")) kernel["spreads"] = Json::object();
      kernel["spreads"][name] = is_sum ? own_spread + spread : spread;
    }
  }

  [[nodiscard]] double SpreadOf(const Json& kernel, const std::string& figure) const {
    return kernel.contains("spreads") ? NumberOrZero(kernel["spreads"], figure) : 0;
  }

  const JsonFile& file_;
};

}  // namespace

void UpgradeBaseline(JsonFile& file) {
  const int version = file.Root()["version"].Whole<int>();
  if (version == kBaselineVersion) return;
  const ModelUpgrade upgrade(file);
  nlohmann::json& root = file.document();
  nlohmann::json& shared = upgrade.Member(root, "structure");
  upgrade.Structure(shared);
  for (const auto& [model, structure] : file.Root()["overrides"].Members())
    upgrade.Structure(root["overrides"][model]);
  for (const auto& [model, measurements] : file.Root()["measurements"].Members()) {
    upgrade.Measurements(root["measurements"][model],
                         root["overrides"].contains(model) ? root["overrides"][model] : shared);
  }
  // Before version 3 there were none.
  if (!root.contains("kernels")) root["kernels"] = nlohmann::json::object();
  for (const auto& [model, kernels] : file.Root()["kernels"].Members())
    upgrade.Kernels(root["kernels"][model]);
  // Nor was there memory before version 4.
  if (!root.contains("memory")) root["memory"] = nlohmann::json::object();
  if (version < 4) root["scope"] = "own threads";
  root["compute_capabilities"] = nlohmann::json::object();
}

void UpgradeCandidate(JsonFile& file) {
  const int version = file.Root()["version"].Whole<int>();
  if (version == kCandidateVersion) return;
  nlohmann::json& root = file.document();
  root["compute_capability"] = 0U;
  if (version < 2) {
    root["kernels"] = nlohmann::json::object();
    for (const char* key : {"keeps_timing", "keeps_counters"}) root[key] = false;
  }
  if (version < 3) {
    root["memory"] = nlohmann::json::object();
    for (const char* key : {"figure_rules", "structure_rules"}) root[key] = nlohmann::json::array();
  }
  const ModelUpgrade upgrade(file);
  upgrade.Structure(upgrade.Member(root, "structure"));
  upgrade.Kernels(upgrade.Member(root, "kernels"));
  upgrade.Measurements(upgrade.Member(root, "measurements"), root["structure"]);
}

}  // namespace gpuexpect::detail
