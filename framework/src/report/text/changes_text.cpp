#include "report/text/changes_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "report/text/causes.h"
#include "report/text/diagnosis_text.h"
#include "report/text/figure_text.h"
#include "report/text/folding.h"
#include "report/text/memory_text.h"
#include "report/text/phrases.h"
#include "report/text/schedule_text.h"
#include "support/prefixes.h"
#include "support/settings.h"
#include "verdict/breakdown.h"

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kMostInAList = 9;
constexpr const char* kUnderARow = "        ";

std::string PartLine(const GrownPart& part, const char* where) {
  const std::string now = FormatNanos(1000 * part.now);
  const std::string place = part.origins.empty() ? "" : PlacePhrase(*part.origins.front());
  return fmt::format(
      "\n{}{}{} {}{}", kUnderARow, where, ShortName(part.key.second),
      part.baseline ? fmt::format("grew from {} to {}", FormatNanos(1000 * *part.baseline), now)
                    : "now takes " + now,
      place.empty() ? "" : "," + place);
}

// The few parts that account for most of what the figure has grown by.
std::string GrowthLines(const FigureVerdict& figure, const Comparison& comparison,
                        const Snapshot* now) {
  constexpr std::size_t kMostShown = 3;
  constexpr double kLeastShare = 0.15;
  const bool is_span = figure.kind == FigureKind::kSpan;
  if (!is_span && figure.kind != FigureKind::kHostTime) return "";
  const double growth = figure.now.value_or(0) - figure.baseline.value_or(0);
  std::string text;
  std::size_t shown = 0;
  for (const GrownPart& part : comparison.grown_parts) {
    if (part.key.first != (is_span ? Breakdown::kCriticalPath : Breakdown::kHostTime) ||
        part.Growth() < kLeastShare * growth || ++shown > kMostShown) {
      continue;
    }
    text += PartLine(part, is_span ? "on the critical path, " : "");
    if (shown > 1 || now == nullptr || !StartsWith(part.key.second, kQueuePart)) continue;
    if (const std::optional<std::string> cause = WhyQueued(*now->kernels.pass))
      text += fmt::format("\n{}{}", kUnderARow, *cause);
  }
  return text;
}

std::string QueueLines(const Comparison& comparison) {
  constexpr double kLeastGrowthUs = 20;
  std::string text;
  for (const GrownPart& part : comparison.grown_parts) {
    if (part.key.first == Breakdown::kQueueTime &&
        part.now > (2 * part.baseline.value_or(0)) + kLeastGrowthUs)
      text += PartLine(part, "the queue time of ");
  }
  return text;
}

// An edge's name has numbers for its streams.
std::string StreamNumberLines(const std::vector<const StructureChange*>& edges, const Pass& pass) {
  std::vector<std::string> meanings;
  for (Index stream = 0; stream < SizeOf(pass.streams); ++stream) {
    const std::string number = fmt::format("stream {} ", stream);
    const auto names_it = [&](const StructureChange* edge) {
      return (edge->key.second + " ").find(number) != std::string::npos;
    };
    if (std::any_of(edges.begin(), edges.end(), names_it))
      meanings.push_back(fmt::format("{} is {}", stream, StreamPhrase(pass, stream)));
  }
  return meanings.empty() ? ""
                          : fmt::format("\n    Those numbers count the streams by first use: {}.",
                                        fmt::join(meanings, ", "));
}

// ", also of transpose", so that a second kernel is not lost with the rows that are cut.
std::string KernelsOnlyAfter(const std::vector<const FigureVerdict*>& figures, std::size_t shown) {
  constexpr std::size_t kMostNamed = 2;
  std::set<std::string> seen{""};
  std::vector<std::string> names;
  for (std::size_t at = 0; at < figures.size(); ++at) {
    if (seen.insert(figures[at]->kernel).second && at >= shown)
      names.push_back(ShortName(figures[at]->kernel));
  }
  if (const std::size_t count = names.size(); count > kMostNamed) {
    names.resize(kMostNamed);
    names.push_back(Counted(count - kMostNamed, "other kernel"));
  }
  return names.empty() ? "" : ", also of " + Listed(names);
}

// Writes at most so many items of each list.
class ChangeWriter {
 public:
  ChangeWriter(const Comparison& comparison, const Snapshot* now, const Folded& folded,
               std::size_t most)
      : comparison_(comparison), now_(now), folded_(folded), most_(most) {
    std::vector<const FigureVerdict*> regressed;
    std::vector<const FigureVerdict*> others;
    for (const FigureVerdict* figure : folded.figures)
      (figure->finding == Finding::kRegressed ? regressed : others).push_back(figure);
    const bool graphs_differ = std::any_of(folded.changes.begin(), folded.changes.end(),
                                           [](const auto* one) { return IsOfAGraphLaunch(*one); });
    if (graphs_differ) AddSection(Section::kCalls);
    for (const Section section : kSectionsBeforeFigures) AddSection(section);
    AddTable(regressed, "figures");
    for (const Section section : kSectionsAfterFigures) {
      if (section != Section::kCalls || !graphs_differ) AddSection(section);
    }
    // Beside anything that fails, the other figures come last and are the first to go.
    if (text.empty()) AddTable(std::exchange(others, {}), "");
    AddWhatFollows();
    AddDiagnoses(regressed);
    if (most < kMostInAList) leaves_out |= !std::exchange(others, {}).empty();
    AddTable(others, "other figures");
  }

  std::string text;
  bool leaves_out = false;

 private:
  // Returns a line for what it has cut.
  template <typename Item>
  std::string Cut(std::vector<Item>& items, std::size_t most) {
    if (items.size() <= most) return "";
    leaves_out = true;
    const std::size_t cut = items.size() - most;
    items.resize(most);
    return "\n    and " + Counted(cut, "more change");
  }

  std::size_t MostPlaces(const Origins& origins) {
    const std::size_t most = std::max<std::size_t>(1, most_ / 3);
    leaves_out |= OriginLines(origins, most) != OriginLines(origins, origins.size());
    return most;
  }

  std::string LinesUnder(const FigureVerdict& figure) {
    if (figure.finding != Finding::kRegressed) return "";
    if (figure.memory && now_ != nullptr)
      return MemoryLines(*figure.memory, now_->memory.at(*figure.memory), !now_->is_cold,
                         kUnderARow);
    return OriginLines(figure.origins, MostPlaces(figure.origins)) +
           GrowthLines(figure, comparison_, now_);
  }

  void AddTable(std::vector<const FigureVerdict*> figures, const char* heading) {
    const std::string unseen = KernelsOnlyAfter(figures, most_);
    const std::string cut = Cut(figures, most_) + unseen;
    std::vector<FigureRow> rows;
    rows.reserve(figures.size());
    for (const FigureVerdict* figure : figures)
      rows.push_back({ShortName(figure->name), figure, LinesUnder(*figure)});
    if (!rows.empty() && !text.empty()) text += fmt::format("\n  {}", heading);
    text += TextTable(kBaselineColumns, rows) + cut;
  }

  void AddDiagnoses(const std::vector<const FigureVerdict*>& regressed) {
    if (now_ == nullptr) return;
    std::vector<std::string> kernels;
    for (const FigureVerdict* figure : regressed) {
      if (now_->kernels.launches.count(figure->kernel) != 0 &&
          std::count(kernels.begin(), kernels.end(), figure->kernel) == 0)
        kernels.push_back(figure->kernel);
    }
    Cut(kernels, std::max<std::size_t>(1, most_ / 3));
    text += KernelDiagnoses(kernels, comparison_, *now_);
  }

  std::string PairLines() {
    std::vector<std::string> phrases = PairPhrases(comparison_);
    const std::string cut = Cut(phrases, most_);
    std::string lines;
    for (std::size_t at = 0; at < phrases.size(); ++at) {
      lines += "\n    ~ " + phrases[at];
      for (const StructureChange& change : comparison_.structure.changes) {
        if (change.key == StructureKey(Section::kKernels, comparison_.renames[at].now))
          lines += OriginLines(change.origins, MostPlaces(change.origins));
      }
    }
    return lines + cut;
  }

  void AddSection(Section section) {
    std::vector<const StructureChange*> changes;
    for (const StructureChange* change : folded_.changes) {
      if (change->key.first == section) changes.push_back(change);
    }
    const std::string pairs = section == Section::kKernels ? PairLines() : "";
    if (changes.empty() && pairs.empty()) return;
    const bool is_order = HasEdges(section);
    std::stable_partition(changes.begin(), changes.end(), [&](const StructureChange* change) {
      return (change->now > change->baseline) != is_order;
    });
    std::stable_partition(changes.begin(), changes.end(),
                          [](const StructureChange* change) { return IsOfAGraphLaunch(*change); });
    const std::string cut = Cut(changes, most_);
    text += fmt::format("\n  {}{}", Word(section), pairs);
    for (const StructureChange* change : changes)
      text += "\n    " + ChangePhrase(*change, MostPlaces(change->origins));
    text += cut;
    if (section == Section::kPriorities) text += QueueLines(comparison_);
    if (section == Section::kEdges && now_ != nullptr)
      text += StreamNumberLines(changes, *now_->kernels.pass);
  }

  // One line, which names the totals and counts the rest.
  void AddWhatFollows() {
    std::vector<std::string> clauses;
    std::size_t parts = 0;
    for (const Finding finding : {Finding::kRegressed, Finding::kImproved, Finding::kExplained}) {
      std::vector<std::string> totals;
      for (const FigureVerdict* figure : folded_.following_figures) {
        if (figure->finding != finding) continue;
        if (figure->subject.empty() && finding != Finding::kExplained) {
          totals.push_back(fmt::format("{} ({})", figure->name, CellsOf(*figure).change));
        } else {
          ++parts;
        }
      }
      if (!totals.empty()) clauses.push_back(fmt::format("{} {}", Listed(totals), Word(finding)));
    }
    if (parts > 0) clauses.push_back(Counted(parts, "other time") + " moved");
    std::set<Section> sections;
    std::vector<std::string> words;
    for (const StructureChange* change : folded_.following_changes) {
      const Section section = InItsOwnSection(*change).key.first;
      if (sections.insert(section).second) words.emplace_back(Word(section));
    }
    if (!words.empty()) clauses.push_back(Listed(words) + " changed");
    leaves_out |= parts > 0 || !words.empty();
    if (!clauses.empty()) text += fmt::format("\n  With that, {}.", fmt::join(clauses, "; "));
  }

  const Comparison& comparison_;
  const Snapshot* now_;
  const Folded& folded_;
  std::size_t most_;
};

// The figures of the kernel that is the likeliest cause come first, and so are the last to be cut.
void OrderByCause(const Comparison& comparison, std::vector<const FigureVerdict*>& figures) {
  std::map<std::string, std::size_t> ranks;
  for (const ChangeCause& cause : CausesOf(comparison)) {
    if (!cause.work.empty()) ranks.emplace(cause.work, ranks.size());
  }
  const auto rank = [&](const FigureVerdict* figure) -> std::size_t {
    if (figure->memory) return 0;
    const auto found = ranks.find(figure->kernel.empty() ? figure->subject : figure->kernel);
    return 1 + (found != ranks.end() ? found->second : ranks.size());
  };
  std::stable_sort(figures.begin(), figures.end(),
                   [&](const auto* a, const auto* b) { return rank(a) < rank(b); });
}

// Where the line begins that is one too many.
std::size_t EndOfLines(const std::string& text, std::size_t lines) {
  std::size_t at = text.find('\n');
  for (; lines > 0 && at != std::string::npos; --lines) at = text.find('\n', at + 1);
  return at;
}

}  // namespace

std::string ChangePhrase(const StructureChange& change, std::size_t most_places) {
  const bool is_new = change.now > change.baseline;
  const auto sentence = [&](const char* predicate) {
    return fmt::format("{} {} {}{}", is_new ? '+' : '-', ShortName(change.key.second), predicate,
                       OriginLines(change.origins, most_places));
  };
  if (change.key.first == Section::kLegacyStream)
    return sentence(is_new ? "has moved to the legacy default stream"
                           : "has left the legacy default stream");
  if (change.key.first == Section::kEscapes)
    return sentence(is_new ? "escaped a stream capture, so it ran once and is not in the graph"
                           : "no longer escapes a stream capture");
  return fmt::format("{} {}: {} -> {}{}", is_new ? '+' : '-', ShortName(change.key.second),
                     change.baseline, change.now, OriginLines(change.origins, most_places));
}

std::string OriginLines(const Origins& origins, std::size_t most_places) {
  std::vector<std::string> places;
  for (const Call* origin : origins) {
    const std::string place = PlacePhrase(*origin) + ChainPhrase(*origin);
    if (!place.empty() && std::count(places.begin(), places.end(), place) == 0)
      places.push_back(place);
  }
  std::string text;
  for (std::size_t at = 0; at < std::min(most_places, places.size()); ++at)
    text += "\n       " + places[at];
  if (places.size() > most_places)
    text += fmt::format(", and at {}", Counted(places.size() - most_places, "more place"));
  return text;
}

ChangeText ChangeLines(const Comparison& comparison, const Snapshot* now, std::size_t most_lines) {
  Folded folded = Fold(comparison);
  if (SwitchSetting("GPUEXPECT_VERBOSE")) {
    Folded all{folded.changes, MovedFigures(comparison), {}, {}};
    all.changes.insert(all.changes.end(), folded.following_changes.begin(),
                       folded.following_changes.end());
    return {ChangeWriter(comparison, now, all, std::numeric_limits<std::size_t>::max()).text,
            false};
  }
  OrderByCause(comparison, folded.figures);
  for (std::size_t most = kMostInAList;; --most) {
    const ChangeWriter writer(comparison, now, folded, most);
    const std::size_t end = EndOfLines(writer.text, most_lines);
    if (end != std::string::npos && most > 1) continue;
    return {writer.text.substr(0, end), writer.leaves_out || end != std::string::npos};
  }
}

}  // namespace gpuexpect::detail
