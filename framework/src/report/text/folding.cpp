#include "report/text/folding.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "report/text/figure_text.h"
#include "trace/cuda_calls.h"
#include "verdict/run_counts.h"

namespace gpuexpect::detail {
namespace {

bool IsWork(const StructureChange& change) { return CountsWork(change.key.first); }

bool MayLead(const StructureChange& change) {
  const Section section = change.key.first;
  return IsWork(change) || IsOfAGraphLaunch(change) || section == Section::kWaits ||
         section == Section::kLegacyStream || section == Section::kEscapes;
}

bool ComesWith(const StructureChange& change, const StructureChange& other) {
  const auto& [section, name] = change.key;
  const bool is_order = HasEdges(section);
  if (IsOfAGraphLaunch(other)) return is_order || section == Section::kEvents;
  // Streams are numbered by first use, so one move can rename every edge.
  if (other.key.first == Section::kLegacyStream) return is_order;
  if (other.key.first == Section::kEscapes) return IsWork(change) && name == other.key.second;
  if (other.key.first == Section::kWaits) {
    return (section == Section::kCalls || section == Section::kQueries) &&
           name == other.key.second.substr(other.key.second.rfind(' ') + 1);
  }
  return FollowsFrom(change, other);
}

class FigureFolder {
 public:
  explicit FigureFolder(const Comparison& comparison)
      : comparison_(comparison), moved_(MovedFigures(comparison)) {
    for (const StructureChange& change : comparison.structure.changes) {
      const Section section = change.key.first;
      other_graphs_ |= IsOfAGraphLaunch(change);
      other_work_ |= NamesWork(section) && !IsOfAPair(change, comparison);
      other_order_ |= section == Section::kWaits || section == Section::kLegacyStream;
    }
  }

  [[nodiscard]] const std::vector<const FigureVerdict*>& moved() const { return moved_; }

  [[nodiscard]] bool Follows(const FigureVerdict& figure) const {
    if (!figure.kind || figure.finding == Finding::kUndecided) return false;
    // A time has regressed only if its count does not account for it.
    if (figure.finding != Finding::kRegressed && CountChangeOf(figure.subject, comparison_))
      return true;
    switch (*figure.kind) {
      case FigureKind::kKernelTime:
        return RepeatsAnotherShape(figure) || MovesWithAGraph(figure);
      case FigureKind::kTransferTime:
        return MovesWithAGraph(figure);
      case FigureKind::kGpuTime:
      case FigureKind::kSiteTime:
        return other_work_ || other_graphs_ || IsMostlyItsParts(figure);
      case FigureKind::kSpan:
      case FigureKind::kSlowRun:
        return other_work_ || other_graphs_ || other_order_ || IsMostlyItsParts(figure);
      case FigureKind::kOverlap:
      case FigureKind::kConcurrency:
        return other_graphs_ || other_order_;
      default:
        return other_graphs_;
    }
  }

 private:
  // One shape that has moved says more than the kernel's sum, and the sum more than several.
  [[nodiscard]] bool RepeatsAnotherShape(const FigureVerdict& figure) const {
    std::size_t shapes = 0;
    bool has_sum = false;
    for (const FigureVerdict* other : moved_) {
      if (other->kind != figure.kind || other->subject != figure.subject ||
          other->finding != figure.finding)
        continue;
      has_sum |= other->shape.empty();
      shapes += other->shape.empty() ? 0 : 1;
    }
    return figure.shape.empty() ? shapes == 1 : has_sum && shapes > 1;
  }

  // The same work takes a little longer or shorter in a graph than in a stream.
  [[nodiscard]] bool MovesWithAGraph(const FigureVerdict& figure) const {
    constexpr double kMostUsForEach = 2;
    return other_graphs_ &&
           (!HasMovedFar(figure) ||
            std::abs(Rise(figure)) <= kMostUsForEach * std::max(1.0, figure.launches));
  }

  [[nodiscard]] bool IsMostlyItsParts(const FigureVerdict& total) const {
    const bool is_whole = total.kind && IsOfAWholeRun(*total.kind);
    double rise = 0;
    for (const FigureVerdict* part : moved_) {
      const bool is_part = part->kind == FigureKind::kTransferTime ||
                           (part->kind == FigureKind::kHostTime && is_whole) ||
                           (part->kind == FigureKind::kKernelTime && !RepeatsAnotherShape(*part));
      if (is_part && part->finding == total.finding) rise += Rise(*part);
    }
    return 2 * std::abs(rise) >= std::abs(Rise(total));
  }

  const Comparison& comparison_;
  const std::vector<const FigureVerdict*> moved_;
  bool other_graphs_ = false;
  bool other_work_ = false;
  bool other_order_ = false;
};

}  // namespace

StructureChange InItsOwnSection(StructureChange change) {
  change.key = InItsOwnSection(change.key);
  return change;
}

bool IsOfAGraphLaunch(const StructureChange& change) {
  return change.key.first == Section::kCalls &&
         FactsOf(change.key.second).action == Action::kGraphLaunch;
}

bool IsOfAPair(const StructureChange& change, const Comparison& comparison) {
  return change.key.first == Section::kKernels &&
         std::any_of(comparison.renames.begin(), comparison.renames.end(),
                     [&name = change.key.second](const KernelRename& rename) {
                       return !rename.is_same_code && (name == rename.before || name == rename.now);
                     });
}

std::optional<StructureChange> CountChangeOf(const std::string& work,
                                             const Comparison& comparison) {
  std::string earlier_name = work;
  for (const KernelRename& rename : comparison.renames) {
    if (rename.now == work && !rename.is_same_code) earlier_name = rename.before;
  }
  StructureChange count;
  for (const StructureChange& change : comparison.structure.changes) {
    if (IsWork(change) && change.key.second == earlier_name) count.baseline = change.baseline;
    if (IsWork(change) && change.key.second == work) count.now = change.now;
  }
  return count.baseline != count.now ? std::optional(count) : std::nullopt;
}

Folded Fold(const Comparison& comparison) {
  Folded folded;
  const std::vector<StructureChange>& changes = comparison.structure.changes;
  // Those of the usual step, and those of the other steps.
  std::map<bool, std::vector<StructureChange>> leaders;
  for (const StructureChange& change : changes) {
    if (StructureChange own = InItsOwnSection(change); MayLead(own))
      leaders[change.key.first == Section::kOtherSteps].push_back(std::move(own));
  }
  for (const StructureChange& change : changes) {
    if (IsOfAPair(change, comparison)) continue;
    const std::vector<StructureChange>& others = leaders[change.key.first == Section::kOtherSteps];
    const bool follows = std::any_of(others.begin(), others.end(),
                                     [own = InItsOwnSection(change)](const StructureChange& other) {
                                       return ComesWith(own, other);
                                     });
    (follows ? folded.following_changes : folded.changes).push_back(&change);
  }
  const FigureFolder folder(comparison);
  for (const FigureVerdict* figure : folder.moved())
    (folder.Follows(*figure) ? folded.following_figures : folded.figures).push_back(figure);
  return folded;
}

}  // namespace gpuexpect::detail
