#include "report/text/audit_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "analysis/blame.h"
#include "findings/known_file.h"
#include "report/ci/github.h"
#include "report/markup.h"
#include "report/text/call_text.h"
#include "report/text/phrases.h"
#include "report/text/wait_text.h"
#include "support/spelling.h"
#include "trace/cuda_calls.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kMostOnGithub = 10;  // It shows no more annotations of one kind in a step.

constexpr const char* kUnguardedTitle =
    "These entries also excuse tests that pass a stream of their own, so that stream could be "
    "dropped unnoticed. Let `gpuexpect audit --update` except those tests:";

std::string RemedyOfGroup(CallSelectorSpec::Group group) {
  CallSelectorSpec selector;
  selector.group = group;
  return RemedyFor(selector, {});
}

WaitKind KindOfWait(const Sighting& sighting) {
  const CallFacts& facts = FactsOf(sighting.call);
  if (Synchronizes(facts.action)) return WaitKind::kSynchronize;
  if (Queries(facts.action)) return WaitKind::kPoll;
  if (facts.drains_device) return KindOfDrain(facts);
  return KindByFormAndMemory(Pass(), facts.action, facts.blocking_form, &sighting.copy)
      .value_or(WaitKind::kOther);
}

// `call` is the sighting's, with its stack.
std::string ProblemAndFix(const Sighting& sighting, const Call& call) {
  switch (sighting.rule) {
    case AuditRule::kDefaultStream:
      return "It uses the legacy default stream, which waits for every blocking stream. " +
             RemedyOfGroup(CallSelectorSpec::Group::kOnLegacyStream);
    case AuditRule::kPageableCopy:
      return "It copies pageable host memory, which the driver has to stage. " +
             RemedyOfGroup(CallSelectorSpec::Group::kPageableCopies);
    case AuditRule::kLeak:
      return fmt::format(
          "It allocated {}{} that the test did not free. Free that, or if a pool keeps it, end "
          "the entry's chain with \"*\" after the pool's function.",
          sighting.leaked_bytes > 0 ? FormatBytes(sighting.leaked_bytes) + " in " : "",
          Counted(sighting.leaked_blocks, "block"));
    case AuditRule::kWait:
      break;
  }
  if (sighting.call.unexplained)
    return "gpuexpect does not know what this call does, so it may wait. Upgrade gpuexpect.";
  HostWait wait;
  wait.call = IsFromPython(call) ? &call : &sighting.call;
  wait.op = &sighting.copy;
  wait.kind = KindOfWait(sighting);
  const WaitRemedy remedy = RemedyOf(wait, "");
  return fmt::format("It can wait for the GPU, because {}. {}", remedy.cause, remedy.fix);
}

std::string AuditHeadline(const AuditFinding& finding) {
  return OneLine(fmt::format("{}: {} in {}", RuleWord(finding.rule), finding.call,
                             fmt::join(finding.chain, ", from ")));
}

std::string NewFindingLines(const AuditFinding& finding, const NewFinding& how) {
  std::string why = "Its entry would be " + OneLine(EntryText(EntryFor(finding, how.sites)));
  if (how.more_sites) why = MoreSitesText(*how.more_sites);
  if (how.excepted) why = "It is known, but in this test the call used to run on another stream.";
  return fmt::format("{}: {}\n{}", RuleWord(finding.rule), how.place.description, why);
}

// With every line but the first indented further.
std::string AuditItem(const std::string& text) { return "\n  " + Indented(text, "    ").substr(4); }

template <typename Iterator, typename Line>
std::string List(const std::string& title, Iterator begin, Iterator end, std::size_t most,
                 Line line) {
  const auto count = static_cast<std::size_t>(end - begin);
  std::string text = count > 0 ? "\n" + title : "";
  for (std::size_t at = 0; at < std::min(count, most); ++at) text += AuditItem(line(*begin++));
  return count > most ? text + fmt::format("\n  and {} more", count - most) : text;
}

std::string EntryList(const std::string& title, const KnownFindings& entries, std::size_t most) {
  return List(title, entries.begin(), entries.end(), most, &EntryText);
}

std::string TestsPhrase(const AuditSummary::Row& row) {
  return OneLine(row.tests.size() == 1
                     ? row.tests.front()
                     : fmt::format("{} tests, such as {}", row.tests.size(), row.tests.front()));
}

std::string WhoMayNeedMore(const AuditSummary& summary) {
  if (summary.unfinished_tests > 0)
    return Counted(summary.unfinished_tests, "test") + " failed or did not run";
  return OneLine(fmt::format("there are no current results under all rules for {}",
                             fmt::join(summary.unsure_programs, ", ")));
}

std::string UnseenTitle(const AuditSummary& summary) {
  if (summary.IsComplete())
    return fmt::format("No longer seen. Delete these entries, or let {} do it:",
                       Spelt("`gpuexpect audit --update`", UpdateOption()));
  return fmt::format("Not seen, but {}. If nothing else needs these entries, delete them:",
                     WhoMayNeedMore(summary));
}

// Until an update, renamed entries are reported by their renames alone.
std::string ReplaceableList(const AuditSummary& summary, std::size_t most) {
  if (summary.change) {
    return EntryList(
        fmt::format(
            "Other entries now do for these, but {}. If nothing else needs them, delete them:",
            WhoMayNeedMore(summary)),
        summary.replaceable, most);
  }
  KnownFindings wide;
  std::copy_if(summary.replaceable.begin(), summary.replaceable.end(), std::back_inserter(wide),
               [](const KnownFinding& entry) { return entry.IsTooWide(); });
  return EntryList(
      fmt::format(
          "These entries have short names, and so excuse more than was seen. Let {} narrow them:",
          Spelt("`gpuexpect audit --update`", UpdateOption())),
      wide, most);
}

std::string RenameList(const std::string& title, const Renames& renames) {
  std::string text = renames.empty() ? "" : "\n" + title;
  for (const auto& [former, name] : renames)
    text += AuditItem(OneLine(fmt::format("{} to {}", former, name)));
  return text;
}

std::string LackingLine(const AuditSummary& summary) {
  std::vector<std::string> parts;
  parts.reserve(summary.lacking.size());
  for (const auto& [program, tests] : summary.lacking)
    parts.push_back(tests ? fmt::format("{} of {}", Counted(*tests, "test"), program) : program);
  if (parts.empty()) return "";
  return "\n" + OneLine(fmt::format("The latest build has no results for {}, so it is not known "
                                    "which entries are no longer seen.",
                                    fmt::join(parts, ", ")));
}

}  // namespace

FindingPlace PlaceOf(const Sighting& sighting) {
  Call call = sighting.call;
  call.stack = std::make_shared<const Stack>(sighting.frames.begin(), sighting.frames.end());
  FindingPlace place;
  if (const SourceLocation* line = BlameFor(call).Line(); line != nullptr && !line->file.empty()) {
    place.file = std::filesystem::absolute(line->file).string();
    place.line = line->line;
  }
  place.description =
      fmt::format("{}{}\n{}", CallPhrase(call), ChainPhrase(call), ProblemAndFix(sighting, call));
  return place;
}

std::string MoreSitesText(const MoreSites& more) {
  return OneLine(fmt::format("It is known from {} in {}, but now has {}: {}.",
                             Counted(more.known, "call site"), more.function, more.seen.size(),
                             fmt::join(more.seen, ", ")));
}

std::string OtherChangesText(const KnownChange& change) {
  std::string text;
  for (const auto& [count, what] :
       {std::pair(change.replaced, "Replaced"),
        {change.with_other_sites, "Changed the call sites of"},
        {change.with_other_exceptions, "Changed the excepted tests of"}}) {
    if (count > 0) text += fmt::format(" {} {}.", what, Counted(count, "entry", "entries"));
  }
  return text;
}

std::string NewFindingsText(const std::map<AuditFinding, NewFinding>& findings,
                            const std::filesystem::path& known_file) {
  std::string text = fmt::format(
      "gpuexpect: {} not in {}:", Counted(findings.size(), "finding is", "findings are"),
      OneLine(known_file.string()));
  for (const auto& [finding, how] : findings) text += AuditItem(NewFindingLines(finding, how));
  return text + "\nTo accept what is new, run the tests with " + UpdateOption();
}

std::string AuditSummaryText(const AuditSummary& summary, std::size_t most_listed) {
  using Row = AuditSummary::Row;
  const std::vector<Row>& rows = summary.rows;
  const auto known =
      std::find_if(rows.begin(), rows.end(), [](const Row& row) { return row.reason; });
  std::string text =
      fmt::format("gpuexpect audit of {}: {}, and {} in {}", Counted(summary.tests, "test"),
                  Counted(static_cast<std::size_t>(known - rows.begin()), "new finding"),
                  rows.end() - known, OneLine(summary.known_file.string()));
  text +=
      RenameList("These seem to be renamed, since the program no longer has the first function:",
                 summary.renames);
  text += List("New, by how many tests meet them:", rows.begin(), known, rows.size(),
               [](const Row& row) {
                 return fmt::format("{}\nMet by {}", NewFindingLines(row.finding, row.how),
                                    TestsPhrase(row));
               });
  text += List("Known, by how many tests meet them:", known, rows.end(), most_listed,
               [](const Row& row) {
                 const std::string reason = OneLine(row.reason.value_or(""));
                 return fmt::format("{:>5}  {}{}", row.tests.size(), AuditHeadline(row.finding),
                                    reason.empty() ? "" : " (" + reason + ")");
               });
  text += EntryList(UnseenTitle(summary), summary.unseen, most_listed);
  text += ReplaceableList(summary, most_listed);
  text += EntryList(kUnguardedTitle, summary.unguarded, most_listed);
  if (summary.change) {
    text += RenameList("Renamed:", summary.change->renames);
    text += EntryList("Removed, as no longer seen:", summary.change->removed, SIZE_MAX);
    text += fmt::format("\nAdded {} to the file.",
                        Counted(summary.change->added.size(), "entry", "entries"));
    text += OtherChangesText(*summary.change);
  }
  return text + LackingLine(summary) + "\n";
}

void NoteAuditOnGithub(const AuditSummary& summary, AnnotateNew annotate_new) {
  constexpr std::size_t kMostInJobSummary = 50;
  AppendToJobSummary(fmt::format("### {} gpuexpect audit\n\n{}",
                                 summary.HasNew() ? ":x:" : ":white_check_mark:",
                                 MarkdownBlock(AuditSummaryText(summary, kMostInJobSummary))));
  for (std::size_t at = 0; at < std::min(summary.rows.size(), kMostOnGithub); ++at) {
    const AuditSummary::Row& row = summary.rows[at];
    if (row.reason || annotate_new == AnnotateNew::kNo) break;
    Annotate(Severity::kError, "New finding in " + TestsPhrase(row),
             NewFindingLines(row.finding, row.how), nullptr,
             {row.how.place.file.c_str(), row.how.place.line});
  }
  const auto warn = [&](const std::string& title, const KnownFindings& entries) {
    if (entries.empty()) return;
    Annotate(Severity::kWarning, "Known findings",
             EntryList(title, entries, kMostOnGithub).substr(1), nullptr,
             {summary.known_file.c_str(), 1});
  };
  warn(UnseenTitle(summary), summary.unseen);
  warn(kUnguardedTitle, summary.unguarded);
}

}  // namespace gpuexpect::detail
