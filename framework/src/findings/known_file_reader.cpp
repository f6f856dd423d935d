#include <algorithm>
#include <charconv>
#include <utility>

#include "findings/finding_fields.h"
#include "findings/known_file.h"
#include "formats/upgrade/findings_upgrade.h"
#include "support/prefixes.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Labels = std::vector<std::string>;  // The functions of a chain, with their counts.

FindingRule ReadRule(const Field& field) {
  constexpr std::size_t kOfAudit = WordsFor(AuditRule{}).size();
  std::vector<std::string_view> words;
  for (const AuditRule rule : Members<AuditRule>()) words.push_back(Word(rule));
  for (const RaceRule rule : Members<RaceRule>()) words.push_back(Word(rule));
  const std::size_t at = field.PositionIn(words);
  if (at < kOfAudit) return static_cast<AuditRule>(at);
  return static_cast<RaceRule>(at - kOfAudit);
}

std::vector<AuditFinding> ReadCalls(const Field& calls) {
  std::vector<AuditFinding> patterns;
  const auto words = WordsFor(AuditRule{});
  calls.AllowOnly({words.begin(), words.end()});
  for (const AuditRule rule : Members<AuditRule>()) {
    for (const Field& call : ItemsUnder(calls, std::string(Word(rule))))
      patterns.push_back({rule, call.Text(), {}});
  }
  if (patterns.empty()) calls.Fail("names no call");
  return patterns;
}

std::vector<Labels> ReadOutline(const Field& outline) {
  std::vector<Labels> chains;
  Labels path;
  const auto end_chain = [&] {
    chains.emplace_back(path.begin(), path.end() - (path.back() == kEndOfChain ? 1 : 0));
  };
  for (const Field& line : outline.Items()) {
    const std::size_t spaces = std::min(line.Text().find_first_not_of(' '), line.Text().size());
    const std::size_t depth = spaces / 2;
    const bool has_callee = depth < path.size() || path.empty() || path.back() != kEndOfChain;
    if (spaces % 2 != 0 || line.Text().find('\t') != std::string::npos || depth > path.size() ||
        !has_callee || line.Text() == kEndOfChain)
      line.Fail("should be two spaces further in than the function that it calls");
    if (depth < path.size()) end_chain();
    path.resize(depth);
    path.push_back(line.Text().substr(spaces));
  }
  if (path.empty()) outline.Fail("is empty");
  end_chain();
  return chains;
}

void SetChain(KnownFinding& entry, const Labels& labels, const Field& source) {
  for (const std::string& label : labels) {
    const std::size_t open = label.rfind(" (");
    const std::string& name = entry.pattern.chain.emplace_back(label.substr(0, open));
    if (open == std::string::npos) continue;
    std::size_t count = 0;
    const char* rest = std::from_chars(&label[open + 2], &label[label.size()], count).ptr;
    if (count > 1 && std::string_view(rest) == kAfterSiteCount) {
      entry.sites[NameIn(name)] = count;
    } else if (rest != &label[open + 2] || EndsWith(label, kAfterSiteCount)) {
      source.Fail(fmt::format("has {:?}, but a count is written as in \"f (2{}\", from 2 up",
                              Excerpt(label), kAfterSiteCount));
    } else {
      entry.pattern.chain.back() = label;
    }
  }
}

ExceptedTests ReadExcepted(const Field& entry, const std::vector<AuditFinding>& patterns) {
  const auto has_other_rule = [](const AuditFinding& pattern) {
    return !pattern.Breaks(AuditRule::kDefaultStream);
  };
  ExceptedTests except;
  for (const auto& [key, streams] : kListsOfTests) {
    if (entry.Has(key) && std::any_of(patterns.begin(), patterns.end(), has_other_rule))
      entry[key].Fail("is only for the rule default-stream");
    for (const Field& test : ItemsUnder(entry, key)) {
      if (test.Text().find(':') == std::string::npos) test.Fail("is not PROGRAM:SUITE.TEST");
      if (except.emplace(test.Text(), streams).first->second != streams)
        test.Fail("is in both lists of tests");
    }
  }
  return except;
}

// Each of its rules and calls with each of its chains.
KnownFindings ReadEntries(const Field& field) {
  std::vector<AuditFinding> patterns;
  std::vector<Labels> chains;
  if (field.Has("calls") || field.Has("chains")) {
    field.AllowOnly({"calls", "chains", "reason", "except", "both_streams", "short_names"});
    patterns = ReadCalls(field["calls"]);
    chains = ReadOutline(field["chains"]);
  } else if (const FindingRule rule = ReadRule(field["rule"]);
             std::holds_alternative<RaceRule>(rule)) {
    field.AllowOnly({"rule", "first", "second", "memory", "reason", "short_names"});
    patterns = {{rule, "", {}}};
    chains = {{field["first"].Text(), field["second"].Text(), field["memory"].Text()}};
  } else {
    field.AllowOnly({"rule", "call", "chain", "reason", "except", "both_streams", "short_names"});
    patterns = {{rule, field["call"].Text(), {}}};
    chains = {ReadChain(field["chain"])};
  }
  KnownFinding shared{
      {}, field.Has("reason") ? field["reason"].Text() : "", ReadExcepted(field, patterns)};
  if (field.Has("short_names") && field["short_names"].Flag()) shared.naming = Naming::kShortNames;
  KnownFindings entries;
  for (const AuditFinding& pattern : patterns) {
    shared.pattern = pattern;
    for (const Labels& labels : chains) SetChain(entries.emplace_back(shared), labels, field);
  }
  return entries;
}

}  // namespace

KnownFile LoadKnownFile(const std::filesystem::path& path) try {
  std::error_code reported_on_reading;
  if (!std::filesystem::exists(path, reported_on_reading) && !reported_on_reading) return {};
  InputFile input(path, kLargestBaseline);
  const JsonFile file(UpgradedKnownFindings(ParseJsonFile(input)), input.name(), kKnownFormat,
                      kKnownVersion);
  file.Root().AllowOnly({"format", "version", "programs", "findings"});
  KnownFile known;
  for (const Field& name : ItemsUnder(file.Root(), "programs")) known.programs.insert(name.Text());
  // A merge of two branches may leave an entry twice.
  std::map<std::pair<AuditFinding, Naming>, std::size_t> positions;
  for (const Field& field : file.Root()["findings"].Items()) {
    for (KnownFinding& entry : ReadEntries(field)) {
      const auto [at, added] =
          positions.try_emplace({entry.pattern, entry.naming}, known.entries.size());
      if (added) {
        known.entries.push_back(std::move(entry));
        continue;
      }
      KnownFinding& first = known.entries[at->second];
      first.TakeNotesOf(entry);
      for (const auto& [function, count] : entry.sites)
        first.sites[function] = std::max(count, first.SitesIn(function));
    }
  }
  return known;
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

}  // namespace gpuexpect::detail
