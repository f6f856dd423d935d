#include "findings/audit_results.h"

#include <gpuexpect/errors.h>
#include <sys/stat.h>

#include <algorithm>

#include "findings/finding_fields.h"
#include "formats/upgrade/findings_upgrade.h"
#include "support/output_file.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* kResultsFormat = "gpuexpect audit";
constexpr int kResultsVersion = 2;
constexpr const char* kExtension = ".audit";

AuditFinding ReadFinding(const Field& field) {
  return {MemberIn<AuditRule>(field["rule"]), field["call"].Text(), ReadChain(field["chain"])};
}

Json WriteFinding(const AuditFinding& finding) {
  return {{"rule", RuleWord(finding.rule)}, {"call", finding.call}, {"chain", finding.chain}};
}

// Tests share most of what they meet, so each names it by its position in one list.
template <typename Item>
const Item& AtPosition(const Field& position, const std::vector<Item>& all) {
  if (position.Whole<std::size_t>() >= all.size()) position.Fail("is past the end of its list");
  return all[position.Whole<std::size_t>()];
}

template <typename Item>
struct SharedList {
  std::map<Item, std::size_t> positions;
  Json items = Json::array();

  template <typename Write>
  std::size_t PositionOf(const Item& item, const Write& write) {
    const auto [position, added] = positions.try_emplace(item, items.size());
    if (added) items.push_back(write(item));
    return position->second;
  }
};

struct SharedByTests {
  std::vector<AuditFinding> findings;
  std::vector<AuditFinding> avoided;
  std::vector<CallSites> sites;
};

AuditResults::Test ReadTest(const Field& field, const SharedByTests& shared) {
  field.AllowOnly({"name", "passed", "findings", "sites", "avoided", "renames"});
  AuditResults::Test test{field["passed"].Flag()};
  const std::vector<Field> findings = field["findings"].Items();
  const std::vector<Field> sites = ItemsUnder(field, "sites");
  for (std::size_t at = 0; at < findings.size(); ++at) {
    test.findings[AtPosition(findings[at], shared.findings)] =
        at < sites.size() ? AtPosition(sites[at], shared.sites) : CallSites();
  }
  for (const Field& position : ItemsUnder(field, "avoided"))
    test.avoided.insert(AtPosition(position, shared.avoided));
  if (field.Has("renames")) {
    for (const auto& [former, name] : field["renames"].Members())
      test.renames[former] = name.Text();
  }
  return test;
}

}  // namespace

void AuditResults::Test::Add(const Test& more) {
  passed &= more.passed;
  for (const auto& [finding, sites] : more.findings) AddCallSites(findings[finding], sites);
  avoided.insert(more.avoided.begin(), more.avoided.end());
  renames.insert(more.renames.begin(), more.renames.end());
}

std::size_t AuditResults::TestsWithoutResult() const {
  std::size_t ran = 0;
  for (const auto& [name, test] : tests) ran += 1 - disabled_tests.count(name);
  return enabled_tests - std::min(ran, enabled_tests);
}

std::int64_t AuditResults::BuiltAt() const {
  struct stat file{};
  if (stat(executable.c_str(), &file) != 0) return 0;
  return (file.st_mtim.tv_sec * 1'000'000'000) + file.st_mtim.tv_nsec;
}

AuditResults LoadAuditResultsFile(const fs::path& path) try {
  InputFile input(path, kLargestTrace);
  const JsonFile file(UpgradedAuditResults(ParseJsonFile(input)), input.name(), kResultsFormat,
                      kResultsVersion);
  const Field root = file.Root();
  root.AllowOnly({"format", "version", "program", "executable", "sharers", "known_file", "rules",
                  "build", "time", "outdated", "enabled_tests", "disabled_tests", "findings",
                  "sites", "avoided", "tests"});
  AuditResults results;
  results.program = root["program"].Text();
  if (root.Has("executable")) results.executable = root["executable"].Text();
  results.sharers = ReadTexts(root["sharers"]);
  results.known_file = root["known_file"].Text();
  for (const Field& rule : root["rules"].Items()) results.rules.insert(MemberIn<AuditRule>(rule));
  results.build = root["build"].Text();
  results.time = root["time"].Whole<std::int64_t>();
  results.outdated = root.Has("outdated") && root["outdated"].Flag();
  results.enabled_tests = root["enabled_tests"].Whole<std::size_t>();
  for (const Field& name : ItemsUnder(root, "disabled_tests"))
    results.disabled_tests.insert(name.Text());
  SharedByTests shared;
  for (const Field& field : root["findings"].Items()) {
    field.AllowOnly({"rule", "call", "chain", "file", "line", "description"});
    results.places[shared.findings.emplace_back(ReadFinding(field))] = {
        field["file"].Text(), field["line"].Whole<int>(), field["description"].Text()};
  }
  for (const Field& field : ItemsUnder(root, "avoided")) {
    field.AllowOnly({"rule", "call", "chain"});
    shared.avoided.push_back(ReadFinding(field));
  }
  for (const Field& field : ItemsUnder(root, "sites")) {
    CallSites& sites = shared.sites.emplace_back();
    for (const auto& [function, lines] : field.Members()) {
      for (const Field& line : lines.Items()) sites[function].insert(line.Text());
    }
  }
  for (const Field& field : root["tests"].Items())
    results.tests[field["name"].Text()] = ReadTest(field, shared);
  return results;
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

void SaveAuditResultsFile(const AuditResults& results, const fs::path& path) {
  const auto write_with_place = [&](const AuditFinding& finding) {
    const auto found = results.places.find(finding);
    const FindingPlace place = found != results.places.end() ? found->second : FindingPlace();
    Json entry = WriteFinding(finding);
    entry["file"] = place.file;
    entry["line"] = place.line;
    entry["description"] = place.description;
    return entry;
  };
  Json rules = Json::array();
  for (const AuditRule rule : results.rules) rules.push_back(Word(rule));
  SharedList<AuditFinding> findings;
  SharedList<AuditFinding> avoided;
  SharedList<CallSites> sites;
  Json tests = Json::array();
  for (const auto& [name, test] : results.tests) {
    std::vector<std::size_t> its_findings;
    std::vector<std::size_t> its_sites;
    std::vector<std::size_t> its_avoided;
    for (const auto& [finding, lines] : test.findings) {
      its_findings.push_back(findings.PositionOf(finding, write_with_place));
      its_sites.push_back(sites.PositionOf(lines, [](const CallSites& all) { return Json(all); }));
    }
    its_avoided.reserve(test.avoided.size());
    for (const AuditFinding& finding : test.avoided)
      its_avoided.push_back(avoided.PositionOf(finding, &WriteFinding));
    Json& entry = tests.emplace_back(Json::object());
    entry.get_ref<Json::object_t&>().reserve(6);  // Growing would copy its members.
    entry["name"] = name;
    entry["passed"] = test.passed;
    entry["findings"] = its_findings;
    entry["sites"] = its_sites;
    entry["avoided"] = its_avoided;
    if (!test.renames.empty()) entry["renames"] = test.renames;
  }
  const Json root = {{"format", kResultsFormat},
                     {"version", kResultsVersion},
                     {"program", results.program},
                     {"executable", results.executable.string()},
                     {"sharers", results.sharers},
                     {"known_file", results.known_file.string()},
                     {"rules", rules},
                     {"build", results.build},
                     {"time", results.time},
                     {"enabled_tests", results.enabled_tests},
                     {"disabled_tests", results.disabled_tests},
                     {"findings", findings.items},
                     {"sites", sites.items},
                     {"avoided", avoided.items},
                     {"tests", std::move(tests)}};
  WriteWholeFile(path, JsonText(root) + "\n");
}

void SaveAuditResults(const AuditResults& results, const fs::path& folder) {
  std::string selection;
  for (const auto& [name, test] : results.tests) selection += name + '\n';
  SaveAuditResultsFile(results, folder / results.program / (Fingerprint(selection) + kExtension));
}

std::vector<AuditResults> LoadAuditResults(const fs::path& folder) {
  std::vector<AuditResults> all;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, error)) {
    if (entry.path().extension() == kExtension && entry.is_regular_file())
      all.push_back(LoadAuditResultsFile(entry.path()));
  }
  if (error) throw Error(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  return all;
}

}  // namespace gpuexpect::detail
