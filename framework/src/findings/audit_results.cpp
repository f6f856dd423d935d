#include "findings/audit_results.h"

#include <gpuexpect/errors.h>

#include "findings/finding_fields.h"
#include "support/output_file.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* kResultsFormat = "gpuexpect audit";
constexpr int kResultsVersion = 1;
constexpr const char* kExtension = ".audit";

std::set<AuditFinding> AtPositions(const Field& positions, const std::vector<AuditFinding>& all) {
  std::set<AuditFinding> findings;
  for (const Field& position : positions.Items()) {
    if (position.Whole<std::size_t>() >= all.size()) position.Fail("names no finding");
    findings.insert(all[position.Whole<std::size_t>()]);
  }
  return findings;
}

}  // namespace

AuditResults LoadAuditResultsFile(const fs::path& path) try {
  InputFile input(path, kLargestTrace);
  const JsonFile file(input, kResultsFormat, kResultsVersion);
  const Field root = file.Root();
  root.AllowOnly({"format", "version", "program", "sharers", "known_file", "rules", "build", "time",
                  "enabled_tests", "findings", "avoided", "tests"});
  AuditResults results;
  results.program = root["program"].Text();
  results.sharers = ReadTexts(root["sharers"]);
  results.known_file = root["known_file"].Text();
  for (const Field& rule : root["rules"].Items()) results.rules.insert(MemberIn<AuditRule>(rule));
  results.build = root["build"].Text();
  results.time = root["time"].Whole<std::int64_t>();
  results.enabled_tests = root["enabled_tests"].Whole<std::size_t>();
  std::vector<AuditFinding> findings;
  for (const Field& field : root["findings"].Items()) {
    field.AllowOnly({"rule", "call", "chain", "file", "line", "description"});
    results.places[findings.emplace_back(ReadFinding(field))] = {
        field["file"].Text(), field["line"].Whole<int>(), field["description"].Text()};
  }
  std::vector<AuditFinding> avoided;
  if (root.Has("avoided")) {
    for (const Field& field : root["avoided"].Items()) {
      field.AllowOnly({"rule", "call", "chain"});
      avoided.push_back(ReadFinding(field));
    }
  }
  for (const Field& field : root["tests"].Items()) {
    field.AllowOnly({"name", "passed", "findings", "avoided"});
    AuditResults::Test& test = results.tests[field["name"].Text()];
    test.passed = field["passed"].Flag();
    test.findings = AtPositions(field["findings"], findings);
    if (field.Has("avoided")) test.avoided = AtPositions(field["avoided"], avoided);
  }
  return results;
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

void SaveAuditResults(const AuditResults& results, const fs::path& folder) {
  Json rules = Json::array();
  for (const AuditRule rule : results.rules) rules.push_back(Word(rule));
  Json findings = Json::array();
  std::map<AuditFinding, std::size_t> positions;
  for (const auto& [finding, place] : results.places) {
    positions[finding] = findings.size();
    Json& entry = findings.emplace_back(WriteFinding(finding));
    entry["file"] = place.file;
    entry["line"] = place.line;
    entry["description"] = place.description;
  }
  Json avoided = Json::array();
  std::map<AuditFinding, std::size_t> avoided_positions;
  Json tests = Json::array();
  std::string selection;
  for (const auto& [name, test] : results.tests) {
    selection += name + '\n';
    Json met = Json::array();
    for (const AuditFinding& finding : test.findings) met.push_back(positions.at(finding));
    Json its_avoided = Json::array();
    for (const AuditFinding& finding : test.avoided) {
      const auto [position, added] = avoided_positions.try_emplace(finding, avoided.size());
      if (added) avoided.push_back(WriteFinding(finding));
      its_avoided.push_back(position->second);
    }
    tests.push_back(
        {{"name", name}, {"passed", test.passed}, {"findings", met}, {"avoided", its_avoided}});
  }
  const Json root = {{"format", kResultsFormat},
                     {"version", kResultsVersion},
                     {"program", results.program},
                     {"sharers", results.sharers},
                     {"known_file", results.known_file.string()},
                     {"rules", rules},
                     {"build", results.build},
                     {"time", results.time},
                     {"enabled_tests", results.enabled_tests},
                     {"findings", findings},
                     {"avoided", avoided},
                     {"tests", tests}};
  WriteWholeFile(folder / results.program / (Fingerprint(selection) + kExtension),
                 JsonText(root) + "\n");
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
