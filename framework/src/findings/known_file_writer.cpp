// Each function of an outline and each test has a line of its own, and all is sorted, so that a
// diff shows just what has changed and two branches' changes merge.
#include <algorithm>
#include <tuple>

#include "findings/known_file.h"
#include "support/json_file.h"
#include "support/output_file.h"

namespace gpuexpect::detail {
namespace {

using Texts = std::vector<std::string>;
using CallsByRule = std::map<FindingRule, std::set<std::string>>;

template <typename List>
Texts Quoted(const List& texts) {
  Texts quoted;
  quoted.reserve(texts.size());
  for (const std::string& text : texts) quoted.push_back(JsonText(text));
  return quoted;
}

// `indent` is that of the line on which the list begins.
std::string OnePerLine(const Texts& items, const std::string& indent) {
  std::string text;
  for (const std::string& item : items)
    text += fmt::format("{}\n{}  {}", text.empty() ? "" : ",", indent, item);
  return fmt::format("[{}\n{}]", text, indent);
}

Texts LabelsOf(const KnownFinding& entry) {
  Texts labels = entry.pattern.chain;
  for (std::string& label : labels) {
    if (const std::size_t sites = entry.SitesIn(NameIn(label)); sites > 1)
      label += fmt::format(" ({}{}", sites, kAfterSiteCount);
  }
  return labels;
}

std::string ReasonFields(const KnownFinding& entry) {
  return fmt::format(R"({}"reason": {})",
                     entry.naming == Naming::kFull ? "" : R"("short_names": true, )",
                     JsonText(entry.reason));
}

std::string ExceptFields(const KnownFinding& entry) {
  std::string lists;
  for (const auto& [key, streams] : kListsOfTests) {
    Texts tests;
    for (const auto& [test, used] : entry.except) {
      if (used == streams) tests.push_back(JsonText(test));
    }
    if (!tests.empty()) lists += fmt::format(R"(, "{}": {})", key, OnePerLine(tests, "    "));
  }
  return lists;
}

std::string FindingFields(const KnownFinding& entry) {
  const Texts labels = Quoted(LabelsOf(entry));
  const std::string_view rule = RuleWord(entry.pattern.rule);
  if (entry.pattern.IsRace()) {
    return fmt::format(R"("rule": "{}", "first": {}, "second": {}, "memory": {})", rule, labels[0],
                       labels[1], labels[2]);
  }
  return fmt::format(R"("rule": "{}", "call": {}, "chain": [{}])", rule,
                     JsonText(entry.pattern.call), fmt::join(labels, ", "));
}

std::string CallsField(const CallsByRule& calls) {
  Texts rules;
  for (const auto& [rule, names] : calls)
    rules.push_back(fmt::format(R"("{}": [{}])", RuleWord(rule), fmt::join(Quoted(names), ", ")));
  return fmt::format(R"("calls": {{{}}})", fmt::join(rules, ", "));
}

Texts OutlineOf(const std::set<Texts>& chains) {
  Texts lines;
  const auto add = [&](std::size_t depth, const std::string& label) {
    lines.push_back(JsonText(std::string(2 * depth, ' ') + label));
  };
  Texts last;
  for (const Texts& chain : chains) {
    const auto shared = static_cast<std::size_t>(
        std::mismatch(last.begin(), last.end(), chain.begin(), chain.end()).first - last.begin());
    if (shared > 0 && shared == last.size()) add(shared, kEndOfChain);
    for (std::size_t depth = shared; depth < chain.size(); ++depth) add(depth, chain[depth]);
    last = chain;
  }
  return lines;
}

Texts EntryTexts(const KnownFindings& entries) {
  using Notes = std::pair<std::string, std::string>;  // Its reason, and its tests.
  struct Outline {
    std::set<Texts> chains;
    const KnownFinding* entry = nullptr;  // Any one of them.
  };
  // By the innermost function, which for a race is its first access.
  std::set<std::pair<std::string, std::string>> sorted;
  const auto add_alone = [&](const KnownFinding& entry) {
    sorted.emplace(entry.pattern.chain[0], fmt::format("{{{}, {}{}}}", FindingFields(entry),
                                                       ReasonFields(entry), ExceptFields(entry)));
  };

  std::map<std::pair<Texts, Notes>, std::pair<CallsByRule, const KnownFinding*>> by_chain;
  for (const KnownFinding& entry : entries) {
    if (entry.pattern.IsRace() || entry.HasGlob()) {
      add_alone(entry);
      continue;
    }
    auto& [calls, any] = by_chain[{LabelsOf(entry), {ReasonFields(entry), ExceptFields(entry)}}];
    calls[entry.pattern.rule].insert(entry.pattern.call);
    any = &entry;
  }
  std::map<std::tuple<std::string, CallsByRule, Notes>, Outline> outlines;
  for (const auto& [key, value] : by_chain) {
    Outline& outline = outlines[{value.second->pattern.chain[0], value.first, key.second}];
    outline.chains.insert(key.first);
    outline.entry = value.second;
  }
  for (const auto& [key, outline] : outlines) {
    const auto& [innermost, calls, notes] = key;
    if (outline.chains.size() == 1 && calls.size() == 1 && calls.begin()->second.size() == 1) {
      add_alone(*outline.entry);
      continue;
    }
    sorted.emplace(innermost,
                   fmt::format(R"({{{}, {}, "chains": {}{}}})", CallsField(calls), notes.first,
                               OnePerLine(OutlineOf(outline.chains), "    "), notes.second));
  }
  Texts texts;
  for (const auto& [innermost, text] : sorted) texts.push_back(text);
  return texts;
}

}  // namespace

std::string EntryText(const KnownFinding& entry) {
  return fmt::format("{{{}, {}}}", FindingFields(entry), ReasonFields(entry));
}

void SaveKnownFile(const KnownFile& known, const std::filesystem::path& path) {
  const std::string programs =
      known.programs.empty()
          ? ""
          : fmt::format("  \"programs\": {},\n", OnePerLine(Quoted(known.programs), "  "));
  WriteWholeFile(
      path,
      fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n{}  \"findings\": {}\n}}\n",
                  kKnownFormat, kKnownVersion, programs,
                  OnePerLine(EntryTexts(known.entries), "  ")),
      &LoadKnownFile);
}

}  // namespace gpuexpect::detail
