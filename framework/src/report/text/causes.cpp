#include "report/text/causes.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "analysis/blame.h"
#include "report/markup.h"
#include "report/text/code_phrases.h"
#include "report/text/figure_text.h"
#include "report/text/folding.h"
#include "report/text/phrases.h"
#include "verdict/op_labels.h"

namespace gpuexpect::detail {
namespace {

// " at pool.cu:12", if there is just one such line.
std::string AtItsLine(const Origins& origins) {
  std::set<std::string> lines;
  for (const Call* origin : origins) {
    const SourceLocation* line = BlameFor(*origin).Line();
    if (line != nullptr && !line->file.empty()) lines.insert(FileAndLine(*line));
  }
  return lines.size() == 1 ? " at " + OneLine(*lines.begin()) : "";
}

std::string InsteadOf(const StructureChange& change) {
  const bool says_times = std::min(change.now, change.baseline) > 2;
  return fmt::format("{} instead of {}", Times(change.now),
                     says_times ? std::to_string(change.baseline) : Times(change.baseline));
}

// `noun` is what one of them is, and `verb` what the step does with it.
std::string CountSentence(const StructureChange& change, const std::string& name, const char* noun,
                          const char* verb) {
  if (change.baseline == 0)
    return fmt::format("a new {}: {}{}", noun, name, AtItsLine(change.origins));
  if (change.now == 0) return fmt::format("the step no longer {} {}", verb, name);
  return fmt::format("the step {} {} {}", verb, name, InsteadOf(change));
}

std::string GraphSentence(const StructureChange& change) {
  if (change.now == 0) return "the step no longer launches its CUDA Graph";
  if (change.baseline == 0) return "the step now launches a CUDA Graph" + AtItsLine(change.origins);
  return "the step launches a CUDA Graph " + InsteadOf(change);
}

std::string StructureSentence(const StructureChange& change) {
  const std::string name = ShortName(change.key.second);
  const bool is_more = change.now > change.baseline;
  const std::string at = AtItsLine(change.origins);
  switch (change.key.first) {
    case Section::kEscapes:
      return name + (is_more ? " escaped its stream capture" + at
                             : " no longer escapes its stream capture");
    case Section::kLegacyStream:
      return fmt::format("{} {} the legacy default stream{}", name, is_more ? "moved to" : "left",
                         at);
    case Section::kWaits: {
      const std::size_t in = name.rfind(" in ");
      return CountSentence(change, in == std::string::npos ? name : name.substr(in + 4), "wait",
                           "waits in");
    }
    case Section::kKernels:
      return CountSentence(change, name, "kernel", "launches");
    case Section::kTransfers:
      return CountSentence(change, name, "transfer", "enqueues");
    case Section::kBytes:
      return fmt::format("{} covers {} instead of {}", name, FormatBytes(change.now),
                         FormatBytes(change.baseline));
    case Section::kEdges:
      return CountSentence(change, name, "dependency", "has the dependency");
    case Section::kProgrammaticEdges:
      return CountSentence(change, name, "programmatic edge", "has the programmatic edge");
    case Section::kPriorities:
      return fmt::format("the step {} runs {}", is_more ? "now" : "no longer", name);
    case Section::kEvents:
      return fmt::format("the step has {} {}", is_more ? "more" : "fewer", name);
    default:
      return CountSentence(change, name, "call", "calls");
  }
}

ChangeCause StructureCause(const StructureChange& entry) {
  const StructureChange change = InItsOwnSection(entry);
  const Section section = change.key.first;
  const bool names_work = NamesWork(section) || section == Section::kLegacyStream;
  return {(entry.key.first == Section::kOtherSteps ? "in some runs, " : "") +
              (IsOfAGraphLaunch(change) ? GraphSentence(change) : StructureSentence(change)),
          names_work ? change.key.second : "", change.origins};
}

std::string IsSlower(const FigureVerdict& figure) {
  const double percent = 100 * Loss(figure);
  if (figure.baseline == 0) return "now takes " + FormatNanos(1000 * Rise(figure));
  if (percent >= 100) return fmt::format("takes {:.1f} times as long", 1 + Loss(figure));
  return fmt::format("is {:.{}f}% slower", percent, percent < 10 ? 1 : 0);
}

std::string FromTo(const FigureVerdict& figure) {
  const FigureCells cells = CellsOf(figure);
  return fmt::format("from {} to {}", cells.baseline, cells.now);
}

// It follows the kernel's name.
std::string KernelPredicate(const FigureVerdict& figure) {
  if (figure.kind)
    return IsSlower(figure) + (figure.shape.empty() ? "" : " when launched as " + figure.shape);
  if (!figure.figure) return "has other launch shapes";
  const FigureCells cells = CellsOf(figure);
  if (figure.figure == KernelFigure::kLocalBytes)
    return fmt::format("spills {} bytes{}", cells.now,
                       figure.baseline > 0 ? " instead of " + cells.baseline : "");
  if (figure.figure == KernelFigure::kTheoreticalOccupancy)
    return fmt::format("has an occupancy of {} instead of {}", cells.now, cells.baseline);
  std::string words(Word(*figure.figure));
  std::replace(words.begin(), words.end(), '_', ' ');
  return fmt::format("has {} {} instead of {}", cells.now, words, cells.baseline);
}

// Its most telling regression other than of time, and that of its time.
std::vector<std::string> KernelPredicates(const std::string& kernel, const Folded& folded) {
  const auto rank = [](const FigureVerdict* one) {
    return std::tuple(one->figure == KernelFigure::kLocalBytes, !one->figure,
                      one->figure == KernelFigure::kSectorsPerRequest ||
                          one->figure == KernelFigure::kBankConflicts,
                      one->figure == KernelFigure::kTheoreticalOccupancy);
  };
  const FigureVerdict* resource = nullptr;
  const FigureVerdict* time = nullptr;
  for (const FigureVerdict* figure : folded.figures) {
    if (figure->finding != Finding::kRegressed || figure->kernel != kernel) continue;
    if (figure->kind && time == nullptr) time = figure;
    if (!figure->kind && (resource == nullptr || rank(figure) > rank(resource))) resource = figure;
  }
  std::vector<std::string> predicates;
  for (const FigureVerdict* figure : {resource, time}) {
    if (figure != nullptr) predicates.push_back(KernelPredicate(*figure));
  }
  return predicates;
}

// ": it has 16 more stores", or nothing.
std::string WithItsReason(const std::string& kernel, const Comparison& comparison) {
  const auto reason = comparison.code_reasons.find(kernel);
  return reason != comparison.code_reasons.end() ? ": " + ReasonPhrase(reason->second) : "";
}

std::string PairSentence(const KernelRename& rename, const Comparison& comparison,
                         const Folded& folded) {
  std::vector<std::string> predicates = KernelPredicates(rename.now, folded);
  if (rename.is_same_code) predicates.insert(predicates.begin(), "has the same machine code");
  if (const std::optional<StructureChange> count = CountChangeOf(rename.now, comparison))
    predicates.push_back("is launched " + InsteadOf(*count));
  return BecamePhrase(rename.before, rename.now) +
         (predicates.empty() ? "" : ", which " + Listed(predicates)) +
         (rename.is_same_code ? "" : WithItsReason(rename.now, comparison));
}

// ", mostly in cudaLaunchKernel at user.cu:9", if one part accounts for the figure's growth.
std::string MostOfIt(const FigureVerdict& figure, Breakdown breakdown, const Comparison& comparison,
                     Origins& origins) {
  for (const GrownPart& part : comparison.grown_parts) {
    // Parts come from one pass, so one that grew by far more than the figure did so by chance.
    const double growth = part.Growth();
    if (part.key.first != breakdown || 2 * growth < Rise(figure) || growth > 2 * Rise(figure))
      continue;
    origins = part.origins;
    return fmt::format(", mostly in {}{}", ShortName(part.key.second), AtItsLine(origins));
  }
  return "";
}

ChangeCause TimeCause(const FigureVerdict& figure, FigureKind kind, const Comparison& comparison) {
  ChangeCause cause{"", kind == FigureKind::kTransferTime ? figure.subject : "", figure.origins};
  const std::string subject = ShortName(figure.subject);
  const std::array<std::string, 9> subjects{"the step",
                                            "the host's part of the step",
                                            "a launch",
                                            "one run in ten",
                                            "the overlap of copies and kernels",
                                            "the concurrency of kernels",
                                            "the work on the GPU",
                                            subject,
                                            "the work that " + subject + " enqueues"};
  cause.sentence = subjects.at(static_cast<std::size_t>(kind)) + " " +
                   (IsRatio(kind) ? "fell " + FromTo(figure) : IsSlower(figure));
  if (kind == FigureKind::kSpan || kind == FigureKind::kHostTime) {
    const Breakdown parts =
        kind == FigureKind::kSpan ? Breakdown::kCriticalPath : Breakdown::kHostTime;
    cause.sentence += MostOfIt(figure, parts, comparison, cause.origins);
  }
  if (!figure.slow_part.empty()) cause.sentence += ", mostly in " + ShortName(figure.slow_part);
  return cause;
}

// ": 8 us in Solve and 3 us in Pack", for those that have a fair share.
std::string InFunctions(const std::map<std::string, double>& times_us, double all_us) {
  constexpr double kLeastShare = 0.2;
  if (times_us.size() == 1) return " in " + ShortName(times_us.begin()->first);
  std::multimap<double, std::string, std::greater<>> longest;
  for (const auto& [function, us] : times_us) {
    if (us >= kLeastShare * all_us) longest.emplace(us, function);
  }
  std::vector<std::string> shares;
  for (const auto& [us, function] : longest)
    shares.push_back(fmt::format("{} in {}", FormatNanos(1000 * us), ShortName(function)));
  return shares.empty() ? "" : ": " + Listed(shares);
}

std::string MemorySentence(const FigureVerdict& figure, MemoryFigure memory) {
  constexpr std::array kSubjects{
      "the peak of device memory",           "the peak of managed memory",
      "the peak of pinned memory",           "the memory that a run leaves allocated",
      "the memory that pools gain in a run", "the number of page faults on the GPU",
      "the managed memory that migrates"};
  return fmt::format("{} rose {}", kSubjects.at(static_cast<std::size_t>(memory)), FromTo(figure));
}

class CauseList {
 public:
  explicit CauseList(const Comparison& comparison)
      : comparison_(comparison), folded_(Fold(comparison)) {
    for (const FigureVerdict* figure : folded_.figures) {
      if (figure->finding == Finding::kRegressed) regressed_.push_back(figure);
    }
    // What costs the most time comes first, and a leak before the peak that it raises.
    std::stable_partition(regressed_.begin(), regressed_.end(),
                          [](const auto* one) { return one->memory == MemoryFigure::kRetained; });
    std::stable_sort(regressed_.begin(), regressed_.end(), [](const auto* a, const auto* b) {
      return (a->kind ? Rise(*a) : 0) > (b->kind ? Rise(*b) : 0);
    });
  }

  std::vector<ChangeCause> Take() && {
    for (const StructureChange* change : folded_.changes) {
      if (IsOfAGraphLaunch(*change)) causes_.push_back(StructureCause(*change));
    }
    for (const Section section : kSectionsBeforeFigures) {
      if (section == Section::kKernels) {
        AddNewKernelsTogether();
        AddPairs();
      }
      AddChanges(section, true);
      if (!IsAFault(section)) AddChanges(section, false);
    }
    for (const FigureVerdict* figure : regressed_) {
      if (figure->memory) causes_.push_back({MemorySentence(*figure, *figure->memory), "", {}});
    }
    for (const FigureVerdict* figure : regressed_) AddKernel(figure->kernel, figure->origins);
    AddTimes({FigureKind::kTransferTime, FigureKind::kSiteTime, FigureKind::kGpuTime});
    for (const Section section : kSectionsAfterFigures) AddChanges(section, true);
    AddTimes({FigureKind::kHostTime, FigureKind::kLaunchLatency, FigureKind::kSpan,
              FigureKind::kOverlap, FigureKind::kConcurrency, FigureKind::kSlowRun});
    // These are gains, and explain no regression.
    for (const Section section : kSectionsBeforeFigures) {
      if (IsAFault(section)) AddChanges(section, false);
    }
    for (const Section section : kSectionsAfterFigures) AddChanges(section, false);
    return std::move(causes_);
  }

 private:
  static bool IsAFault(Section section) {
    return section == Section::kEscapes || section == Section::kLegacyStream ||
           section == Section::kWaits;
  }

  void AddChanges(Section section, bool is_more) {
    for (const StructureChange* change : folded_.changes) {
      if (change->key.first == section && (change->now > change->baseline) == is_more &&
          !IsOfAGraphLaunch(*change))
        causes_.push_back(StructureCause(*change));
    }
  }

  // A change of type or layout brings many at once. Their functions then say more than their names.
  void AddNewKernelsTogether() {
    std::map<std::string, double> by_function;
    std::vector<const StructureChange*> added;
    double all_us = 0;
    OpLabels label;
    for (const StructureChange* change : folded_.changes) {
      if (change->baseline > 0 || change->added_us <= 0 || change->origins.empty()) continue;
      added.push_back(change);
      all_us += change->added_us;
      by_function[label.SiteOf(*change->origins.front())] += change->added_us;
    }
    const auto weighs_more = [&](const FigureVerdict* one) {
      return one->kind == FigureKind::kKernelTime && Rise(*one) > all_us;
    };
    if (added.size() < 2 || std::any_of(regressed_.begin(), regressed_.end(), weighs_more)) return;
    causes_.push_back({fmt::format("{} new kernels take {}{}", added.size(),
                                   FormatNanos(1000 * all_us), InFunctions(by_function, all_us)),
                       added.front()->key.second, added.front()->origins});
  }

  // Those that have regressed come first. A mere rename causes nothing.
  void AddPairs() {
    for (const bool has_regressed : {true, false}) {
      for (const KernelRename& rename : comparison_.renames) {
        if (KernelPredicates(rename.now, folded_).empty() == has_regressed ||
            (rename.is_same_code && !has_regressed))
          continue;
        causes_.push_back({PairSentence(rename, comparison_, folded_), rename.now, {}});
        named_.insert(rename.now);
      }
    }
  }

  void AddKernel(const std::string& kernel, const Origins& origins) {
    if (kernel.empty() || !named_.insert(kernel).second) return;
    causes_.push_back({ShortName(kernel) + " " + Listed(KernelPredicates(kernel, folded_)) +
                           WithItsReason(kernel, comparison_),
                       kernel, origins});
  }

  void AddTimes(std::initializer_list<FigureKind> kinds) {
    for (const FigureKind kind : kinds) {
      for (const FigureVerdict* figure : regressed_) {
        if (figure->kind == kind) causes_.push_back(TimeCause(*figure, kind, comparison_));
      }
    }
  }

  const Comparison& comparison_;
  const Folded folded_;
  std::vector<const FigureVerdict*> regressed_;
  std::set<std::string> named_;  // The kernels that have their sentence.
  std::vector<ChangeCause> causes_;
};

}  // namespace

std::vector<ChangeCause> CausesOf(const Comparison& comparison) {
  return CauseList(comparison).Take();
}

std::vector<std::string> PairPhrases(const Comparison& comparison) {
  const Folded folded = Fold(comparison);
  std::vector<std::string> phrases;
  phrases.reserve(comparison.renames.size());
  for (const KernelRename& rename : comparison.renames)
    phrases.push_back(PairSentence(rename, comparison, folded));
  return phrases;
}

}  // namespace gpuexpect::detail
