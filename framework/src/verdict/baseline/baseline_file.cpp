#include "verdict/baseline/baseline_file.h"

#include "formats/upgrade/baseline_upgrade.h"
#include "support/output_file.h"

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::ordered_json;
// Json searches its members one by one, so a large object is collected in this.
using SortedMembers = std::map<std::string, Json>;

constexpr auto kSections = WordsFor(Section{});

constexpr std::array kKernelTexts{std::pair{"compiler", &StoredKernel::compiler},
                                  std::pair{"code", &StoredKernel::code},
                                  std::pair{"site", &StoredKernel::site}};
constexpr const char* kMachineCode = "machine_code";
constexpr const char* kAnyCount = "any";
constexpr const char* kOwnThreads = "own threads";

FigureKey KeyOf(const std::string& name, const Field& figure) {
  const std::size_t space = name.find(' ');
  const std::optional<FigureKind> kind = FromWord<FigureKind>(name.substr(0, space));
  FigureKey key{kind.value_or(FigureKind{}),
                space == std::string::npos ? "" : name.substr(space + 1)};
  if (const std::size_t shape = key.subject.rfind(" <<<"); shape != std::string::npos) {
    key.shape = key.subject.substr(shape + 1);
    key.subject.erase(shape);
  }
  if (!kind || key.Name() != name) {
    figure.Fail(
        fmt::format("is not a known figure; those are {}, the last three with a name after a space",
                    fmt::join(WordsFor(FigureKind{}), ", ")));
  }
  return key;
}

CountRange ReadCount(const Field& field) {
  if (field.IsText() && field.Text() == kAnyCount) return CountRange::Any();
  if (!field.IsList()) return field.Whole<std::uint64_t>();
  const std::vector<Field> ends = field.Items();
  if (ends.size() != 2 || ends[0].Whole<std::uint64_t>() > ends[1].Whole<std::uint64_t>())
    field.Fail("is not a range, such as [3, 5]");
  return {ends[0].Whole<std::uint64_t>(), ends[1].Whole<std::uint64_t>()};
}

Json WriteCount(const CountRange& count) {
  if (count == CountRange::Any()) return kAnyCount;
  return count.least == count.most ? Json(count.most) : Json::array({count.least, count.most});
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
  field.AllowOnly({"typical", "least", "most", "spread", "launches", "crowding"});
  const Figure figure{field["typical"].Number(),      field["least"].Number(),
                      field["most"].Number(),         NumberIfAny(field, "spread"),
                      NumberIfAny(field, "launches"), NumberIfAny(field, "crowding")};
  if (figure.least > figure.typical || figure.typical > figure.most)
    field["typical"].Fail("is not between the least and the most");
  return figure;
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
    for (const auto& [name, value] : entries.Members()) {
      const CountRange count = ReadCount(value);
      if (count.most != 0) structure[{section, name}] = count;
    }
  }
  return structure;
}

Json WriteStructure(const Structure& structure) {
  std::map<Section, SortedMembers> counts;
  for (const auto& [key, count] : structure) counts[key.first][key.second] = WriteCount(count);
  Json object;
  for (const Section section : Members<Section>()) {
    if (MayBeAbsent(section) && counts[section].empty()) continue;
    object[std::string(Word(section))] = counts[section];
  }
  return object;
}

Measurements ReadMeasurements(const Field& field) {
  field.AllowOnly(
      {"driver_version", "cupti_version", "processes", "cards", "calibration", "figures", "parts"});
  Measurements measurements;
  measurements.driver_version = field["driver_version"].Whole<int>();
  measurements.cupti_version = field["cupti_version"].Whole<int>();
  measurements.processes = field["processes"].Whole<std::size_t>();
  if (measurements.processes == 0) field["processes"].Fail("is 0, but must be at least 1");
  if (field.Has("cards")) {
    for (const Field& card : field["cards"].Items()) measurements.cards.emplace(card.Text());
  }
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
    entry = {{"typical", figure.typical}, {"least", figure.least}, {"most", figure.most}};
    if (figure.spread != 0) entry["spread"] = figure.spread;
    if (figure.crowding != 0) entry["crowding"] = figure.crowding;
    if (figure.launches != 0) entry["launches"] = PlainNumber(figure.launches);
  }
  Json parts = Json::object();
  for (const auto& [key, time] : measurements.parts)
    parts[std::string(Word(key.first))][key.second] = time;
  Json object = {{"driver_version", measurements.driver_version},
                 {"cupti_version", measurements.cupti_version},
                 {"processes", measurements.processes}};
  if (!measurements.cards.empty()) object["cards"] = measurements.cards;
  object.update({{"calibration", calibration}, {"figures", figures}, {"parts", parts}});
  return object;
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
  std::vector<std::string_view> keys{"compiler",         "code",    "site",
                                     kLaunchShapeFigure, "spreads", kMachineCode};
  keys.insert(keys.end(), kFigures.begin(), kFigures.end());
  StoredKernels kernels;
  for (const auto& [name, entry] : field.Members()) {
    entry.AllowOnly(keys);
    StoredKernel& kernel = kernels[name];
    for (const auto& [key, member] : kKernelTexts) {
      if (entry.Has(key)) kernel.*member = entry[key].Text();
    }
    for (const auto& [shape, count] : entry[kLaunchShapeFigure].Members())
      kernel.launch_shapes[shape] = count.Whole<std::uint64_t>();
    if (entry.Has(kMachineCode))
      kernel.machine_code = ReadCodeFigures(entry[kMachineCode].Text(), entry[kMachineCode]);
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
    for (const auto& [key, member] : kKernelTexts) {
      if (!(kernel.*member).empty()) entry[key] = kernel.*member;
    }
    entry[kLaunchShapeFigure] = kernel.launch_shapes;
    Json spreads = Json::object();
    for (const auto& [figure, measured] : kernel.figures) {
      entry[std::string(Word(figure))] = PlainNumber(measured.value);
      if (measured.spread != 0) spreads[std::string(Word(figure))] = PlainNumber(measured.spread);
    }
    if (!spreads.empty()) entry["spreads"] = spreads;
    if (kernel.machine_code) entry[kMachineCode] = FiguresText(*kernel.machine_code);
  }
  return object;
}

Baseline LoadBaseline(const std::filesystem::path& path) try {
  InputFile input(path, kLargestBaseline);
  JsonFile file(input, kBaselineFormat, kBaselineVersion);
  const Field root = file.Root();
  root.AllowOnly({"format", "version", "structure_from", "scope", "structure", "overrides",
                  "compute_capabilities", "kernels", "memory", "measurements"});
  UpgradeBaseline(file);
  Baseline baseline;
  if (root.Has("scope")) {
    static_cast<void>(root["scope"].PositionIn(std::array{kOwnThreads}));
    baseline.scope = StructureScope::kOwnThreads;
  }
  for (const auto& [model, capability] : root["compute_capabilities"].Members())
    baseline.compute_capabilities[model] = capability.Whole<int>();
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
               {"version", kBaselineVersion},
               {"structure_from", baseline.structure_model},
               {"structure", WriteStructure(baseline.structure)},
               {"overrides", Json::object()},
               {"compute_capabilities", baseline.compute_capabilities},
               {"kernels", Json::object()},
               {"memory", Json::object()},
               {"measurements", Json::object()}};
  if (baseline.scope == StructureScope::kOwnThreads) root["scope"] = kOwnThreads;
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
