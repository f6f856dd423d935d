#include "verdict/baseline/baseline_file.h"

#include "formats/upgrade/baseline_upgrade.h"
#include "support/output_file.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;
// Json searches its members one by one, so a large object is collected in this.
using SortedMembers = std::map<std::string, Json>;

constexpr auto kSections = WordsFor(Section{});

FigureKey KeyOf(const std::string& name, const Field& figure) {
  const std::size_t space = name.find(' ');
  const std::optional<FigureKind> kind = FromWord<FigureKind>(name.substr(0, space));
  FigureKey key{kind.value_or(FigureKind{}),
                space == std::string::npos ? "" : name.substr(space + 1)};
  if (!kind || key.Name() != name) {
    figure.Fail(fmt::format(
        "is not a known figure; those are {}, the last with a kernel's name after a space",
        fmt::join(WordsFor(FigureKind{}), ", ")));
  }
  return key;
}

// A whole number is written without a fraction.
Json PlainNumber(double value) {
  constexpr double kExactLimit = 0x1p53;
  return std::floor(value) == value && value < kExactLimit ? Json(static_cast<std::uint64_t>(value))
                                                           : Json(value);
}

double NumberIfAny(const Field& object, const char* key) {
  return object.Has(key) ? object[key].Number() : 0;
}

Figure ReadFigure(const Field& field) {
  field.AllowOnly({"centre", "spread", "samples", "process_spread", "crowding", "launches"});
  return {field["centre"].Number(),
          field["spread"].Number(),
          field["samples"].Whole<std::size_t>(),
          NumberIfAny(field, "process_spread"),
          NumberIfAny(field, "crowding"),
          NumberIfAny(field, "launches")};
}

template <typename Enum>
void AllowOnlyWordsOf(const Field& field) {
  constexpr auto kWords = WordsFor(Enum{});
  field.AllowOnly({kWords.begin(), kWords.end()});
}

}  // namespace

Structure ReadStructure(const Field& field) {
  AllowOnlyWordsOf<Section>(field);
  Structure structure;
  for (std::size_t at = 0; at < kSections.size(); ++at) {
    const auto section = static_cast<Section>(at);
    if (MayBeAbsent(section) && !field.Has(kSections.at(at))) continue;
    const Field entries = field[kSections.at(at)];
    if (section == Section::kQueries) {
      for (const Field& name : entries.Items()) structure[{section, name.Text()}] = 1;
      continue;
    }
    for (const auto& [name, value] : entries.Members()) {
      const auto count = value.Whole<std::uint64_t>();
      if (count != 0) structure[{section, name}] = count;
    }
  }
  return structure;
}

Json WriteStructure(const Structure& structure) {
  std::map<Section, SortedMembers> counts;
  Json queries = Json::array();
  for (const auto& [key, count] : structure) {
    if (key.first == Section::kQueries) {
      queries.push_back(key.second);
    } else {
      counts[key.first][key.second] = count;
    }
  }
  Json object;
  for (const Section section : Members<Section>()) {
    if (MayBeAbsent(section) && counts[section].empty()) continue;
    object[std::string(Word(section))] =
        section == Section::kQueries ? queries : Json(counts[section]);
  }
  return object;
}

Measurements ReadMeasurements(const Field& field) {
  field.AllowOnly(
      {"driver_version", "cupti_version", "processes", "calibration", "figures", "parts"});
  Measurements measurements;
  measurements.driver_version = field["driver_version"].Whole<int>();
  measurements.cupti_version = field["cupti_version"].Whole<int>();
  measurements.processes = field["processes"].Whole<std::size_t>();
  if (measurements.processes == 0) field["processes"].Fail("is 0, but must be at least 1");
  std::vector<std::string_view> keys;
  for (const auto& [key, member] : kCalibrationFields) {
    measurements.calibration.*member = NumberIfAny(field["calibration"], key);
    keys.emplace_back(key);
  }
  field["calibration"].AllowOnly(keys);
  for (const auto& [name, figure] : field["figures"].Members())
    measurements.figures.emplace(KeyOf(name, figure), ReadFigure(figure));
  AllowOnlyWordsOf<Breakdown>(field["parts"]);
  for (const auto& [word, parts] : field["parts"].Members()) {
    for (const auto& [name, time] : parts.Members())
      measurements.parts[{FromWord<Breakdown>(word).value_or(Breakdown{}), name}] = time.Number();
  }
  return measurements;
}

Json WriteMeasurements(const Measurements& measurements) {
  Json calibration = Json::object();
  for (const auto& [key, member] : kCalibrationFields) {
    if (measurements.calibration.*member != 0) calibration[key] = measurements.calibration.*member;
  }
  SortedMembers figures;
  for (const auto& [key, figure] : measurements.figures) {
    Json& entry = figures[key.Name()];
    entry = {{"centre", figure.centre}, {"spread", figure.spread}, {"samples", figure.samples}};
    if (figure.process_spread != 0) entry["process_spread"] = figure.process_spread;
    if (figure.crowding != 0) entry["crowding"] = figure.crowding;
    if (figure.launches != 0) entry["launches"] = PlainNumber(figure.launches);
  }
  Json parts = Json::object();
  for (const auto& [key, time] : measurements.parts)
    parts[std::string(Word(key.first))][key.second] = time;
  return {{"driver_version", measurements.driver_version},
          {"cupti_version", measurements.cupti_version},
          {"processes", measurements.processes},
          {"calibration", calibration},
          {"figures", figures},
          {"parts", parts}};
}

StoredMemory ReadMemory(const Field& field) {
  AllowOnlyWordsOf<MemoryFigure>(field);
  StoredMemory memory;
  for (const MemoryFigure figure : Members<MemoryFigure>()) {
    const std::string key(Word(figure));
    if (field.Has(key)) memory[figure] = field[key].Whole<std::uint64_t>();
  }
  return memory;
}

Json WriteMemory(const StoredMemory& memory) {
  Json object = Json::object();
  for (const auto& [figure, amount] : memory) object[std::string(Word(figure))] = amount;
  return object;
}

StoredKernels ReadKernels(const Field& field) {
  constexpr auto kFigures = WordsFor(KernelFigure{});
  std::vector<std::string_view> keys{"compiler", kLaunchShapeFigure, "spreads"};
  keys.insert(keys.end(), kFigures.begin(), kFigures.end());
  StoredKernels kernels;
  for (const auto& [name, entry] : field.Members()) {
    entry.AllowOnly(keys);
    StoredKernel& kernel = kernels[name];
    if (entry.Has("compiler")) kernel.compiler = entry["compiler"].Text();
    for (const auto& [shape, count] : entry[kLaunchShapeFigure].Members())
      kernel.launch_shapes[shape] = count.Whole<std::uint64_t>();
    std::vector<std::string_view> present;
    for (const KernelFigure figure : Members<KernelFigure>()) {
      const std::string key(Word(figure));
      if (!entry.Has(key)) continue;
      const bool varies = entry.Has("spreads") && entry["spreads"].Has(key);
      kernel.figures[figure] = {entry[key].Number(), varies ? entry["spreads"][key].Number() : 0};
      present.push_back(Word(figure));
    }
    if (entry.Has("spreads")) entry["spreads"].AllowOnly(present);
  }
  return kernels;
}

Json WriteKernels(const StoredKernels& kernels) {
  SortedMembers object;
  for (const auto& [name, kernel] : kernels) {
    Json& entry = object[name];
    if (!kernel.compiler.empty()) entry["compiler"] = kernel.compiler;
    entry[kLaunchShapeFigure] = kernel.launch_shapes;
    Json spreads = Json::object();
    for (const auto& [figure, measured] : kernel.figures) {
      entry[std::string(Word(figure))] = PlainNumber(measured.value);
      if (measured.spread != 0) spreads[std::string(Word(figure))] = PlainNumber(measured.spread);
    }
    if (!spreads.empty()) entry["spreads"] = spreads;
  }
  return object;
}

Baseline LoadBaseline(const std::filesystem::path& path) try {
  InputFile input(path, kLargestBaseline);
  JsonFile file(input, kBaselineFormat, kBaselineVersion);
  const Field root = file.Root();
  root.AllowOnly({"format", "version", "structure_from", "structure", "overrides", "kernels",
                  "memory", "measurements"});
  Baseline baseline;
  baseline.scope = UpgradeBaseline(file);
  baseline.structure_model = root["structure_from"].Text();
  baseline.structure = ReadStructure(root["structure"]);
  for (const auto& [model, structure] : root["overrides"].Members()) {
    baseline.overrides[model] = ReadStructure(structure);
  }
  for (const auto& [model, measurements] : root["measurements"].Members()) {
    baseline.measurements[model] = ReadMeasurements(measurements);
  }
  for (const auto& [model, memory] : root["memory"].Members())
    baseline.memory[model] = ReadMemory(memory);
  for (const auto& [model, kernels] : root["kernels"].Members())
    baseline.kernels[model] = ReadKernels(kernels);
  return baseline;
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

void SaveBaseline(const Baseline& baseline, const std::filesystem::path& path) {
  Json root = {{"format", kBaselineFormat},
               {"version", BaselineVersionFor(baseline.scope)},
               {"structure_from", baseline.structure_model},
               {"structure", WriteStructure(baseline.structure)},
               {"overrides", Json::object()},
               {"kernels", Json::object()},
               {"memory", Json::object()},
               {"measurements", Json::object()}};
  for (const auto& [model, memory] : baseline.memory) root["memory"][model] = WriteMemory(memory);
  for (const auto& [model, kernels] : baseline.kernels)
    root["kernels"][model] = WriteKernels(kernels);
  for (const auto& [model, structure] : baseline.overrides) {
    root["overrides"][model] = WriteStructure(structure);
  }
  for (const auto& [model, measurements] : baseline.measurements) {
    root["measurements"][model] = WriteMeasurements(measurements);
  }
  WriteWholeFile(path, JsonText(root, 2) + "\n", &LoadBaseline);
}

}  // namespace gpuexpect::detail
