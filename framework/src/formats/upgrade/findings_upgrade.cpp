#include "formats/upgrade/findings_upgrade.h"

#include <string>
#include <utility>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

bool IsFirstVersionOf(const JsonDocument& parsed, const char* format) {
  return parsed.HasFormat(format) && parsed.value.contains("version") &&
         parsed.value["version"] == 1;
}

// A backslash was an ordinary letter. And an update wrote the star of an operator, which was then
// read as a glob.
void EscapeOldName(nlohmann::json& name) {
  if (!name.is_string()) return;
  std::string pattern;
  for (const char letter : name.get_ref<const std::string&>()) {
    const bool in_operator =
        EndsWith(pattern, "operator") || EndsWith(pattern, "operator->") ||
        (pattern.find("operator ") != std::string::npos && !EndsWith(pattern, "operator "));
    if (letter == '\\' || (letter == '*' && in_operator)) pattern += '\\';
    pattern += letter;
  }
  name = pattern;
}

void UpgradeEntry(nlohmann::json& entry, bool is_race) {
  if (!entry.is_object()) return;
  entry["short_names"] = true;
  for (const char* key : {"first", "second", "memory", "chain"}) {
    if (!entry.contains(key)) continue;
    for (nlohmann::json& name : entry[key]) EscapeOldName(name);  // A text is its own only item.
  }
  if (!is_race) return;
  const nlohmann::json unjudged = entry.value("unjudged", nlohmann::json(false));
  entry["rule"] = unjudged == true ? "unjudged" : "race";
  if (unjudged.is_boolean()) entry.erase("unjudged");
}

}  // namespace

JsonDocument UpgradedKnownFindings(JsonDocument parsed) {
  nlohmann::json& document = parsed.value;
  const bool has_races = IsFirstVersionOf(parsed, "gpuexpect known races");
  if (!has_races && !IsFirstVersionOf(parsed, "gpuexpect known findings")) return parsed;
  document["format"] = "gpuexpect known findings";
  if (has_races && document.contains("races") && !document.contains("findings")) {
    document["findings"] = std::move(document["races"]);
    document.erase("races");
  }
  if (document.contains("findings")) {
    for (nlohmann::json& entry : document["findings"]) UpgradeEntry(entry, has_races);
  }
  return parsed;
}

// They have short names and no call sites, so they cannot show that an entry is too wide.
JsonDocument UpgradedAuditResults(JsonDocument parsed) {
  nlohmann::json& document = parsed.value;
  if (IsFirstVersionOf(parsed, "gpuexpect audit")) document["outdated"] = true;
  return parsed;
}

}  // namespace gpuexpect::detail
