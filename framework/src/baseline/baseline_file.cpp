#include <algorithm>
#include <cctype>

#include "baseline/baseline.h"
#include "trace/json_file.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFormat = "gpuexpect baseline";
constexpr int kVersion = 1;
constexpr auto kSections = WordsFor(Section{});

Structure ReadStructure(const Field& field) {
  field.AllowOnly({kSections.begin(), kSections.end()});
  Structure structure;
  for (std::size_t at = 0; at < kSections.size(); ++at) {
    const auto section = static_cast<Section>(at);
    const Field entries = field[kSections.at(at)];
    if (section == Section::kQueries) {
      for (const Field& name : entries.Items()) structure[{section, name.Text()}] = 1;
      continue;
    }
    for (const auto& [name, value] : entries.Members()) {
      if (const auto count = value.Whole<std::uint64_t>(); count != 0)
        structure[{section, name}] = count;
    }
  }
  return structure;
}

Json WriteStructure(const Structure& structure) {
  Json object;
  for (const char* section : kSections) {
    object[section] = section == Word(Section::kQueries) ? Json::array() : Json::object();
  }
  for (const auto& [key, count] : structure) {
    Json& entries = object[std::string(Word(key.first))];
    if (entries.is_array()) {
      entries.push_back(key.second);
    } else {
      entries[key.second] = count;
    }
  }
  return object;
}

Measurements ReadMeasurements(const Field& field) {
  field.AllowOnly({"driver_version", "cupti_version", "figures"});
  Measurements measurements{
      field["driver_version"].Whole<int>(), field["cupti_version"].Whole<int>(), {}};
  for (const auto& [name, figure] : field["figures"].Members()) {
    figure.AllowOnly({"centre", "spread", "samples"});
    measurements.figures[name] = {figure["centre"].Number(), figure["spread"].Number(),
                                  figure["samples"].Whole<std::size_t>()};
  }
  return measurements;
}

Json WriteMeasurements(const Measurements& measurements) {
  Json figures = Json::object();
  for (const auto& [name, figure] : measurements.figures) {
    figures[name] = {
        {"centre", figure.centre}, {"spread", figure.spread}, {"samples", figure.samples}};
  }
  return {{"driver_version", measurements.driver_version},
          {"cupti_version", measurements.cupti_version},
          {"figures", figures}};
}

// GoogleTest puts '/' into the names of parameterised tests, which cannot hold '-' themselves.
std::string Escaped(std::string_view text, bool test_name) {
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if ((byte < 0x80 && std::isalnum(byte) != 0) || letter == '_') {
      escaped += letter;
    } else if (letter == (test_name ? '/' : '-')) {
      escaped += '-';
    } else {
      escaped += fmt::format("%{:02X}", byte);
    }
  }
  return escaped;
}

}  // namespace

Baseline LoadBaseline(const std::filesystem::path& path) {
  const JsonFile file(path, kFormat, kVersion);
  const Field root = file.Root();
  root.AllowOnly({"format", "version", "structure_from", "structure", "overrides", "measurements"});
  Baseline baseline;
  baseline.structure_model = root["structure_from"].Text();
  baseline.structure = ReadStructure(root["structure"]);
  for (const auto& [model, structure] : root["overrides"].Members()) {
    baseline.overrides[model] = ReadStructure(structure);
  }
  for (const auto& [model, measurements] : root["measurements"].Members()) {
    baseline.measurements[model] = ReadMeasurements(measurements);
  }
  return baseline;
}

void SaveBaseline(const Baseline& baseline, const std::filesystem::path& path) {
  Json root = {{"format", kFormat},
               {"version", kVersion},
               {"structure_from", baseline.structure_model},
               {"structure", WriteStructure(baseline.structure)},
               {"overrides", Json::object()},
               {"measurements", Json::object()}};
  for (const auto& [model, structure] : baseline.overrides) {
    root["overrides"][model] = WriteStructure(structure);
  }
  for (const auto& [model, measurements] : baseline.measurements) {
    root["measurements"][model] = WriteMeasurements(measurements);
  }
  WriteAtomically(path, JsonText(root, 2) + "\n");
}

std::string BaselineFileName(std::string_view suite, std::string_view test, std::string_view name) {
  return fmt::format("{}.{}{}{}.json", Escaped(suite, true), Escaped(test, true),
                     name.empty() ? "" : ".", Escaped(name, false));
}

}  // namespace gpuexpect::detail
